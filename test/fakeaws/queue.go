package fakeaws

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"time"
)

// Queue is one SQS queue. Its server's lock guards it.
type Queue struct {
	// URL is the value for --sqs-queue-url.
	URL string

	server *Server
	name   string
	delay  time.Duration
	sent   int
	length int
	// visible is in the order of sending.
	visible  []*message
	receipts map[string]*message
	// held counts each group's hidden messages. On a FIFO queue, one blocks its group.
	held    map[string]int
	changed chan struct{}
}

type message struct {
	number                   int
	id, body, group, receipt string
	sentAt                   time.Time
	receives                 int
	// returns is set while the message is hidden.
	returns *time.Timer
}

// Queue returns the queue of a name, which it creates if need be. A name that ends in .fifo makes a FIFO queue.
func (s *Server) Queue(name string) *Queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queues[name] == nil {
		s.queues[name] = &Queue{
			URL: s.URL + "/" + Account + "/" + name, server: s, name: name,
			receipts: map[string]*message{}, held: map[string]int{}, changed: make(chan struct{}),
		}
	}
	return s.queues[name]
}

// Send adds messages. On a FIFO queue they share one group, as EventBridge's do.
func (q *Queue) Send(bodies ...string) { q.SendToGroup("events", bodies...) }

// SendToGroup adds messages to a FIFO queue's group.
func (q *Queue) SendToGroup(group string, bodies ...string) {
	q.server.mu.Lock()
	defer q.server.mu.Unlock()
	for _, body := range bodies {
		q.add(group, body)
	}
	q.wake()
}

// SetDelay sets the delivery delay of later messages.
func (q *Queue) SetDelay(delay time.Duration) {
	q.server.mu.Lock()
	defer q.server.mu.Unlock()
	q.delay = delay
}

// Len counts the messages that have not been deleted, hidden ones too.
func (q *Queue) Len() int {
	q.server.mu.Lock()
	defer q.server.mu.Unlock()
	return q.length
}

// Empty reports whether every message has been deleted.
func (q *Queue) Empty() bool { return q.Len() == 0 }

// Visible counts the messages that are neither delayed nor hidden by a receiver.
func (q *Queue) Visible() int {
	q.server.mu.Lock()
	defer q.server.mu.Unlock()
	return len(q.visible)
}

func (q *Queue) fifo() bool { return strings.HasSuffix(q.name, ".fifo") }

func (q *Queue) wake() {
	close(q.changed)
	q.changed = make(chan struct{})
}

func (q *Queue) add(group, body string) *message {
	q.sent++
	q.length++
	m := &message{number: q.sent, id: uuid(), body: body, group: group, sentAt: time.Now()}
	if q.delay > 0 {
		q.hide(m, q.delay)
	} else {
		q.visible = append(q.visible, m)
	}
	return m
}

// take hides and returns the first messages that can be received.
func (q *Queue) take(limit int, hideFor time.Duration) (taken []*message) {
	var passed []*message
	rest := q.visible
	for ; len(rest) > 0 && len(taken) < limit; rest = rest[1:] {
		if m := rest[0]; q.fifo() && q.held[m.group] > 0 {
			passed = append(passed, m)
		} else {
			taken = append(taken, m)
		}
	}
	if q.visible = rest; len(passed) > 0 {
		q.visible = slices.Concat(passed, rest)
	}
	for _, m := range taken {
		delete(q.receipts, m.receipt)
		m.receipt = rand.Text()
		m.receives++
		q.receipts[m.receipt] = m
		q.hide(m, hideFor)
	}
	return taken
}

func (q *Queue) hide(m *message, duration time.Duration) {
	q.unhide(m)
	q.held[m.group]++
	var timer *time.Timer
	timer = time.AfterFunc(duration, func() {
		q.server.mu.Lock()
		defer q.server.mu.Unlock()
		if m.returns == timer {
			q.unhide(m)
			q.visible = slices.Insert(q.visible, q.place(m), m)
			q.wake()
		}
	})
	m.returns = timer
}

// unhide stops a message's timer, and reports whether it was hidden.
func (q *Queue) unhide(m *message) bool {
	if m.returns == nil {
		return false
	}
	m.returns.Stop()
	m.returns = nil
	q.held[m.group]--
	return true
}

func (q *Queue) place(m *message) int {
	i, _ := slices.BinarySearchFunc(q.visible, m, func(a, b *message) int { return cmp.Compare(a.number, b.number) })
	return i
}

// remove deletes a message. As in SQS, an old receipt deletes nothing and still succeeds.
func (q *Queue) remove(receipt string) {
	m := q.receipts[receipt]
	if m == nil {
		return
	}
	delete(q.receipts, receipt)
	q.length--
	if !q.unhide(m) {
		i := q.place(m)
		q.visible = slices.Delete(q.visible, i, i+1)
	} else if q.fifo() && q.held[m.group] == 0 {
		q.wake()
	}
}

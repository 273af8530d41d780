package rig

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lifeboat/lifeboat/api"
)

// EventSubject is where Publish sends.
const EventSubject = "lifeboat.events.maintenance"

// Event is a maintenance event, as a sender writes it.
type Event struct {
	ID             string          `json:"id"`
	Node           string          `json:"node,omitempty"`
	Nodes          []string        `json:"nodes,omitempty"`
	ProviderID     string          `json:"providerID,omitempty"`
	NodeSelector   string          `json:"nodeSelector,omitempty"`
	Mode           api.Mode        `json:"mode,omitempty"`
	Reason         string          `json:"reason,omitempty"`
	NotBefore      time.Time       `json:"notBefore,omitzero"`
	Deadline       time.Time       `json:"deadline,omitzero"`
	Until          api.Until       `json:"until,omitempty"`
	Action         api.End         `json:"action,omitempty"`
	WhenBlocked    api.WhenBlocked `json:"whenBlocked,omitempty"`
	MaxUnavailable int             `json:"maxUnavailable,omitempty"`
}

// Status is what a sender is told of a phase.
type Status struct {
	ID       string    `json:"id"`
	Node     string    `json:"node"`
	Phase    api.Phase `json:"phase"`
	Message  string    `json:"message"`
	PodsLeft int       `json:"podsLeft"`
}

// NATS is a real server with JetStream, and a sender's connection to it.
type NATS struct {
	URL, Address string
	Conn         *nats.Conn
	JetStream    jetstream.JetStream
	// Rejected lists the answers to refused events.
	Rejected func() []*nats.Msg

	t        T
	options  *server.Options
	server   *server.Server
	statuses func() []*nats.Msg
}

// StartNATS starts a server, with its options changed by configure if that is not nil, and connects to it with
// the client options. Assign it to [Cluster.NATS] to have replicas use it.
func StartNATS(t T, configure func(*server.Options), client ...nats.Option) *NATS {
	t.Helper()
	n := &NATS{t: t, Address: Address(t)}
	number, err := strconv.Atoi(port(n.Address))
	Must(t, err)
	n.URL = "nats://" + n.Address
	n.options = &server.Options{Host: "127.0.0.1", Port: number, NoSigs: true, JetStream: true, StoreDir: TempDir(t)}
	if configure != nil {
		configure(n.options)
	}
	n.Start()
	t.Cleanup(n.Stop)

	// After an outage, the sender must be listening again before Lifeboat speaks.
	eager := []nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(5 * time.Millisecond), nats.ReconnectJitter(0, 0)}
	n.Conn, err = nats.Connect(n.URL, append(eager, client...)...)
	Must(t, err)
	t.Cleanup(n.Conn.Close)
	n.JetStream, err = jetstream.New(n.Conn)
	Must(t, err)
	n.statuses, n.Rejected = n.Record("lifeboat.status.>"), n.Record("lifeboat.rejected")
	return n
}

// Start starts the server again, with all that it had stored.
func (n *NATS) Start() {
	n.t.Helper()
	var err error
	n.server, err = server.NewServer(n.options.Clone())
	Must(n.t, err)
	n.server.Start()
	if !n.server.ReadyForConnections(patience) {
		n.t.Fatalf("NATS did not start on %s", n.Address)
	}
	if n.Conn != nil {
		within(n.t, patience, "the sender has reconnected", func() bool { return n.Conn.FlushTimeout(time.Second) == nil })
	}
}

// Stop begins an outage that lasts until Start.
func (n *NATS) Stop() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

// Record subscribes to a subject, and returns a function that lists its messages so far.
func (n *NATS) Record(subject string) func() []*nats.Msg {
	n.t.Helper()
	var mu sync.Mutex
	var messages []*nats.Msg
	_, err := n.Conn.Subscribe(subject, func(message *nats.Msg) {
		mu.Lock()
		defer mu.Unlock()
		messages = append(messages, message)
	})
	Must(n.t, err)
	Must(n.t, n.Conn.Flush())
	return func() []*nats.Msg {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(messages)
	}
}

// Publish sends an event and waits until a stream has stored it.
func (n *NATS) Publish(event Event) {
	n.t.Helper()
	body, err := json.Marshal(event)
	Must(n.t, err)
	n.PublishText(string(body))
}

// PublishText is Publish for any body.
func (n *NATS) PublishText(body string) {
	n.t.Helper()
	n.PublishMsg(&nats.Msg{Subject: EventSubject, Data: []byte(body)})
}

// PublishMsg is Publish for any subject and headers.
func (n *NATS) PublishMsg(message *nats.Msg) {
	n.t.Helper()
	within(n.t, patience, "a stream stores "+message.Subject, func() bool {
		ctx, cancel := context.WithTimeout(n.t.Context(), 5*time.Second)
		defer cancel()
		_, err := n.JetStream.PublishMsg(ctx, message)
		return err == nil
	})
}

// Statuses lists what has been published about an event, in order.
func (n *NATS) Statuses(id string) []Status {
	n.t.Helper()
	var statuses []Status
	for _, message := range n.statuses() {
		var status Status
		Must(n.t, json.Unmarshal(message.Data, &status))
		if status.ID == id {
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// Reported is the condition that a phase has been published for an event and a node.
func (n *NATS) Reported(id string, node *Node, phase api.Phase) func() bool {
	return func() bool {
		return slices.ContainsFunc(n.Statuses(id), func(s Status) bool { return s.Node == node.Name && s.Phase == phase })
	}
}

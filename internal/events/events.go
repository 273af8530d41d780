// Package events sends Kubernetes Events behind all other work.
//
// client-go's recorder sends one at a time and drops all but 1,000, which a storm outruns in a second.
package events

import (
	"context"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/lifeboat/lifeboat/internal/gate"
	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/text"
)

const (
	backlog    = 50_000
	senders    = 8
	maxMessage = 1024
)

// Event is something that happened to an object.
type Event struct {
	About           corev1.ObjectReference
	Warning         bool
	Reason, Message string

	at metav1.Time
}

// Sender queues Events and sends them.
type Sender struct {
	kube  kubernetes.Interface
	queue chan *Event
}

// NewSender returns a Sender that sends nothing until it is Run.
func NewSender(client kubernetes.Interface) *Sender {
	return &Sender{client, make(chan *Event, backlog)}
}

// Send queues an Event. It never blocks: past the backlog, the Event is dropped.
func (s *Sender) Send(event Event) {
	event.at = metav1.Now()
	select {
	case s.queue <- &event:
	default:
	}
}

// Run sends until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	ctx = gate.With(ctx, gate.Background, time.Time{})
	var running sync.WaitGroup
	for range senders {
		running.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case event := <-s.queue:
					s.send(ctx, event)
				}
			}
		})
	}
	running.Wait()
}

func (s *Sender) send(ctx context.Context, e *Event) {
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "lifeboat-", Namespace: e.About.Namespace},
		InvolvedObject: e.About, Type: corev1.EventTypeNormal, Reason: e.Reason, Message: text.Plain(e.Message, maxMessage),
		Source: corev1.EventSource{Component: kube.Manager}, FirstTimestamp: e.at, LastTimestamp: e.at, Count: 1,
	}
	if e.Warning {
		event.Type = corev1.EventTypeWarning
	}
	if event.Namespace == "" {
		event.Namespace = metav1.NamespaceDefault
	}
	if _, err := s.kube.CoreV1().Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{}); err != nil {
		slog.Debug("an Event was not sent", "about", e.About.Name, "reason", e.Reason, "error", err)
	}
}

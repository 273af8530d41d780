package rig

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// Link is a network path to a loopback server that a test can damage.
type Link struct {
	// Address is where a client connects.
	Address string

	target string

	mu      sync.Mutex
	fault   fault
	clients map[net.Conn]struct{}
}

type fault struct {
	cut       bool
	lastWords string
	stalled   bool
	delay     time.Duration
}

// NewLink opens a healthy path to a host:port, until the test ends.
func NewLink(t T, target string) *Link {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	l := &Link{Address: listener.Addr().String(), target: target, clients: map[net.Conn]struct{}{}}
	t.Cleanup(func() {
		_ = listener.Close()
		l.Cut()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.serve(t.Context(), client)
		}
	}()
	return l
}

// Cut hangs up on every connection, new ones included.
func (l *Link) Cut() { l.set(fault{cut: true}) }

// Stall holds back all traffic and hangs up on nothing, as a silent break does.
func (l *Link) Stall() { l.set(fault{stalled: true}) }

// Slow delays everything that is sent, in each direction.
func (l *Link) Slow(delay time.Duration) { l.set(fault{delay: delay}) }

// Mend ends the fault.
func (l *Link) Mend() { l.set(fault{}) }

func (l *Link) set(f fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fault = f; f.cut {
		for client := range l.clients {
			_ = client.Close()
		}
	}
}

func (l *Link) current() fault {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fault
}

// track keeps a client where Cut finds it.
func (l *Link) track(client net.Conn) (forget func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clients[client] = struct{}{}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.clients, client)
	}
}

func (l *Link) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	defer l.track(client)()
	if f := l.current(); f.cut {
		if f.lastWords != "" {
			_, _ = io.WriteString(client, f.lastWords)
			_, _ = client.Read(make([]byte, 4096)) // hanging up on unread bytes would reset the connection
		}
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", l.target)
	if err != nil {
		return
	}
	go l.carry(server, client)
	l.carry(client, server)
}

func (l *Link) carry(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		for l.current().stalled {
			time.Sleep(pollInterval)
		}
		time.Sleep(l.current().delay)
		if _, unsent := to.Write(buffer[:n]); err != nil || unsent != nil {
			return
		}
	}
}

// NATSLink is a path to a NATS server.
type NATSLink struct{ *Link }

// Fail hangs up, and answers each new connection with an error such as "Authorization Violation".
func (l NATSLink) Fail(reason string) {
	l.set(fault{cut: true, lastWords: "INFO {\"max_payload\":1048576,\"headers\":true}\r\n-ERR '" + reason + "'\r\n"})
}

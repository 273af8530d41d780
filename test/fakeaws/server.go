// Package fakeaws stands in, on loopback, for the parts of SQS, Auto Scaling and EC2 that an interruption
// handler calls through the real SDK. It also builds the messages that AWS would send.
package fakeaws

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// The account and region that everything here belongs to.
const (
	Account = "123456789012"
	Region  = "us-east-1"
)

// Server is the stand-in. It is safe for concurrent use.
type Server struct {
	// URL is the value for AWS_ENDPOINT_URL.
	URL string

	http *httptest.Server
	// closed ends the calls that would otherwise outlast their client.
	closed chan struct{}

	mu        sync.Mutex
	faults    Faults
	dice      *rand.Rand
	counts    map[string]int
	queues    map[string]*Queue
	timeouts  map[string]time.Duration
	ended     map[string]bool
	calls     map[string][]Call
	instances map[string]string
}

// Faults is how the server misbehaves. The zero value is a perfect AWS.
type Faults struct {
	// Latency is added to every call.
	Latency time.Duration
	// Down answers every call with a 503, and breaks the long polls under way.
	Down bool
	// Silent takes calls and never answers them, like a connection that a firewall has dropped.
	Silent bool
	// Denied lists the actions that the caller's role lacks, such as DescribeLifecycleHooks.
	Denied []string
	// Throttled is the share of calls, from 0 to 1, that are refused as too many.
	Throttled float64
	// Errors is the share of calls that fail with a 500.
	Errors float64
	// BatchFailures is the share of a batch's entries that fail under a 200.
	BatchFailures float64
	// OrphanPolls lets a long poll take messages after its client has gone, as SQS can.
	OrphanPolls bool
}

// ThreeRights is what a role is denied if it may only receive, delete and complete lifecycle actions.
func ThreeRights() []string {
	return []string{"ChangeMessageVisibility", "GetQueueAttributes", "RecordLifecycleActionHeartbeat", "DescribeLifecycleHooks", "DescribeInstances"}
}

// Start serves on a free loopback port until Close.
func Start() *Server {
	s := &Server{
		closed: make(chan struct{}), dice: rand.New(rand.NewPCG(1, 1)),
		counts: map[string]int{}, queues: map[string]*Queue{}, timeouts: map[string]time.Duration{},
		ended: map[string]bool{}, calls: map[string][]Call{}, instances: map[string]string{},
	}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.http.URL
	return s
}

// Close stops the server and ends the calls under way.
func (s *Server) Close() {
	close(s.closed)
	s.http.Close()
}

// Env is the environment that points an SDK at the server, and at nothing else.
func (s *Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.URL, "AWS_REGION=" + Region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy",
	}
}

// SetFaults replaces the faults.
func (s *Server) SetFaults(faults Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = faults
	for _, q := range s.queues {
		q.wake()
	}
}

// Seed fixes the sequence from which random faults are drawn.
func (s *Server) Seed(seed uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dice = rand.New(rand.NewPCG(seed, seed))
}

// Count returns how often an action, such as ReceiveMessage, was called, refused calls included.
func (s *Server) Count(action string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[action]
}

// failure is an error as AWS reports it.
type failure struct {
	status        int
	code, message string
}

var errDown = &failure{http.StatusServiceUnavailable, "ServiceUnavailable", "Service is unavailable."}

func badRequest(code, message string) *failure { return &failure{http.StatusBadRequest, code, message} }

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if action, isSQS := strings.CutPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS."); isSQS {
		s.serveJSON(w, r, action)
	} else {
		s.serveXML(w, r, r.FormValue("Action"))
	}
}

func (s *Server) serveJSON(w http.ResponseWriter, r *http.Request, action string) {
	// Read to its end, or the server would not notice the client hanging up.
	body, _ := io.ReadAll(r.Body)
	var reply object
	failed := s.admit(r, action, "RequestThrottled")
	if failed == nil {
		reply, failed = s.sqs(r.Context(), action, body)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	if failed != nil {
		w.WriteHeader(failed.status)
		reply = object{"__type": "com.amazonaws.sqs#" + failed.code, "message": failed.message}
	}
	_ = json.NewEncoder(w).Encode(reply)
}

func (s *Server) serveXML(w http.ResponseWriter, r *http.Request, action string) {
	var reply string
	failed := s.admit(r, action, "Throttling")
	if failed == nil {
		reply, failed = s.query(action, r.Form)
	}
	w.Header().Set("Content-Type", "text/xml")
	if failed != nil {
		w.WriteHeader(failed.status)
		reply = element("ErrorResponse", element("Error", leaf("Code", failed.code), leaf("Message", failed.message)))
	}
	_, _ = io.WriteString(w, reply)
}

// admit counts a call and applies the faults that come before its work.
func (s *Server) admit(r *http.Request, action, throttleCode string) *failure {
	s.mu.Lock()
	s.counts[action]++
	faults, throttle, fail := s.faults, s.dice.Float64(), s.dice.Float64()
	s.mu.Unlock()

	time.Sleep(faults.Latency)
	switch {
	case faults.Silent:
		select {
		case <-r.Context().Done():
		case <-s.closed:
		}
		return errDown
	case faults.Down:
		return errDown
	case slices.Contains(faults.Denied, strings.TrimSuffix(action, "Batch")):
		return &failure{http.StatusForbidden, "AccessDenied", fmt.Sprintf("User: arn:aws:iam::%s:user/dummy is not authorized to perform: %s", Account, action)}
	case throttle < faults.Throttled:
		return badRequest(throttleCode, "Rate exceeded")
	case fail < faults.Errors:
		return &failure{http.StatusInternalServerError, "InternalFailure", "We encountered an internal error."}
	}
	return nil
}

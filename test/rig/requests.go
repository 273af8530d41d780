package rig

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"time"
)

const auditLog = "audit.log"

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - userGroups: [system:serviceaccounts]
    level: Metadata
    omitStages: [RequestReceived]
`

// Request is one call to the API server by a service account, as its audit log has it.
type Request struct {
	At time.Time
	// Verb is as RBAC names it: get, list, watch, create, patch and so on.
	Verb string
	// Resource is as RBAC names it, such as pods/eviction. It is empty for discovery.
	Resource string
	Name     string
	Code     int
}

// Requests lists the requests that service accounts have made during this test. A watch counts when it starts.
func (c *Cluster) Requests() []Request {
	c.T.Helper()
	var requests []Request
	for line := range bytes.Lines(c.readAudit()) {
		var event struct {
			Stage, Verb              string
			RequestReceivedTimestamp time.Time
			ObjectRef                struct{ Resource, Subresource, Name string }
			ResponseStatus           struct{ Code int }
		}
		// The last line may be half written.
		if json.Unmarshal(line, &event) != nil || (event.Verb == "watch" && event.Stage != "ResponseStarted") {
			continue
		}
		request := Request{event.RequestReceivedTimestamp, event.Verb, event.ObjectRef.Resource, event.ObjectRef.Name, event.ResponseStatus.Code}
		if event.ObjectRef.Subresource != "" {
			request.Resource += "/" + event.ObjectRef.Subresource
		}
		requests = append(requests, request)
	}
	return requests
}

// ForgetRequests makes Requests start again from now.
func (c *Cluster) ForgetRequests() {
	c.T.Helper()
	c.auditFrom += int64(len(c.readAudit()))
}

func (c *Cluster) readAudit() []byte {
	c.T.Helper()
	log, err := os.Open(c.plane.file(auditLog))
	c.Must(err)
	defer log.Close()
	_, err = log.Seek(c.auditFrom, io.SeekStart)
	c.Must(err)
	data, err := io.ReadAll(log)
	c.Must(err)
	return data
}

package fakeaws

import (
	"cmp"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DefaultHookTimeout is a hook's heartbeat timeout until SetHookTimeout changes it: the least that AWS allows.
const DefaultHookTimeout = 30 * time.Second

// Call is a heartbeat or a completion that reached Auto Scaling.
type Call struct {
	At          time.Time
	Hook, Token string
	// Result is CONTINUE or ABANDON, and empty for a heartbeat.
	Result string
	// Late marks a call that was refused because its action had ended.
	Late bool
}

// SetHookTimeout sets the heartbeat timeout that DescribeLifecycleHooks gives for the hooks of a name.
func (s *Server) SetHookTimeout(hook string, timeout time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timeouts[hook] = timeout
}

// End ends an action behind the handler's back, as its timeout or another handler would.
func (s *Server) End(action Action) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended[action.Token] = true
}

// Completions lists the CompleteLifecycleAction calls for an instance, late ones too.
func (s *Server) Completions(instance string) []Call { return s.callsFor(instance, true) }

// Heartbeats lists the RecordLifecycleActionHeartbeat calls for an instance, late ones too.
func (s *Server) Heartbeats(instance string) []Call { return s.callsFor(instance, false) }

func (s *Server) callsFor(instance string, completions bool) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls[instance]), func(c Call) bool { return (c.Result != "") != completions })
}

// AddInstance makes DescribeInstances find an instance, for handlers that look their nodes up in EC2.
func (s *Server) AddInstance(id, nodeName string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.instances[id] = nodeName
}

func (s *Server) query(action string, form url.Values) (string, *failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch action {
	case "CompleteLifecycleAction", "RecordLifecycleActionHeartbeat":
		return element(action+"Response", element(action+"Result")), s.act(form)
	case "DescribeLifecycleHooks":
		return element(action+"Response", element(action+"Result", s.describeHooks(form))), nil
	case "DescribeInstances":
		return element(action+"Response", element("reservationSet", element("item", s.describeInstances(form)))), nil
	}
	return "", badRequest("InvalidAction", action+" is not served.")
}

// act takes any action for active until it has been completed or ended.
func (s *Server) act(form url.Values) *failure {
	instance := form.Get("InstanceId")
	call := Call{At: time.Now(), Hook: form.Get("LifecycleHookName"), Token: form.Get("LifecycleActionToken"), Result: form.Get("LifecycleActionResult")}
	key := cmp.Or(call.Token, instance+"/"+call.Hook)
	call.Late = s.ended[key]
	s.calls[instance] = append(s.calls[instance], call)
	if call.Late {
		return badRequest("ValidationError", "No active Lifecycle Action found with token "+call.Token)
	}
	s.ended[key] = call.Result != ""
	return nil
}

func (s *Server) describeHooks(form url.Values) string {
	names := list(form, "LifecycleHookNames.member.")
	if len(names) == 0 {
		names = []string{DefaultHook}
	}
	var hooks []string
	for _, name := range names {
		timeout := cmp.Or(s.timeouts[name], DefaultHookTimeout)
		hooks = append(hooks, element("member",
			leaf("LifecycleHookName", name), leaf("AutoScalingGroupName", form.Get("AutoScalingGroupName")),
			leaf("HeartbeatTimeout", seconds(timeout)), leaf("GlobalTimeout", seconds(min(100*timeout, 48*time.Hour)))))
	}
	return element("LifecycleHooks", hooks...)
}

func (s *Server) describeInstances(form url.Values) string {
	var found []string
	for _, id := range list(form, "InstanceId.") {
		if name, known := s.instances[id]; known {
			found = append(found, element("item",
				leaf("instanceId", id), leaf("privateDnsName", name), leaf("instanceType", "m6i.large"),
				element("instanceState", leaf("name", "running")), element("placement", leaf("availabilityZone", Region+"a")),
				element("tagSet", element("item", leaf("key", "aws-node-termination-handler/managed"), leaf("value", "true")))))
		}
	}
	return element("instancesSet", found...)
}

// list reads a list of the query protocol, whose items are numbered from 1.
func list(form url.Values, prefix string) (items []string) {
	for n := 1; form.Has(prefix + strconv.Itoa(n)); n++ {
		items = append(items, form.Get(prefix+strconv.Itoa(n)))
	}
	return items
}

func element(name string, children ...string) string {
	return "<" + name + ">" + strings.Join(children, "") + "</" + name + ">"
}

func leaf(name, text string) string { return element(name, html.EscapeString(text)) }

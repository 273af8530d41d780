package handler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/drain"
	"github.com/lifeboat/lifeboat/internal/nodes"
	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/internal/text"
	"github.com/lifeboat/lifeboat/internal/when"
)

// lookAhead is how many waiting nodes have their pods watched before their turn, so that they can say what
// will block them. Watching all of a rolling pool would cache the cluster.
const lookAhead = 64

// Candidate is a node that waits for admission.
type Candidate struct {
	Node            *corev1.Node
	Deadline, Since time.Time
	// Evicts is false where only a cordon is asked for.
	Evicts bool
	// Unseen says that its pods are not known yet.
	Unseen bool
	// Moving is its pods that need room elsewhere.
	Moving []*drain.Pod
	// Limits holds the maxUnavailable of each of its events that has one, by eventKey.
	Limits map[string]setting.Share
}

// Fleet is all that admission may know.
type Fleet struct {
	Now        time.Time
	Policy     *Policy
	Nodes      []*corev1.Node
	Candidates []*Candidate
	// Unconfirmed names the nodes whose cordon was sent and may or may not have landed.
	Unconfirmed sets.Set[string]
	Moving      Moving
	// Members lists the nodes of an event, and Usage sums the requests on a node.
	Members func(eventKey string) []string
	Usage   func(node string) (used drain.Resources, known bool)
	// RoomiestFirst orders nodes by how likely they are to have room.
	RoomiestFirst func([]*corev1.Node) []*corev1.Node
}

// Verdict is what admission says of a Candidate.
type Verdict struct {
	// Admitted is the Candidate as it was judged, if it may start.
	Admitted *Candidate
	// Look asks for the node's pods.
	Look bool
	wait
}

// admits reports whether the verdict was given for the node as it is now.
func (v Verdict) admits(c *Candidate) bool {
	return v.Admitted != nil && v.Admitted.Node == c.Node && v.Admitted.Evicts == c.Evicts && !c.Unseen && len(c.Moving) <= len(v.Admitted.Moving)
}

// Admit decides, one Candidate after another, which may start now. It is pure, like Decide. It also
// returns when a window opens, if one is waited for.
func Admit(fleet Fleet) (verdicts map[string]Verdict, wake time.Time) {
	a := newAdmission(fleet)
	closed := Verdict{}
	if opens := fleet.Policy.Voluntary.Windows.NextOpen(fleet.Now); opens.After(fleet.Now) {
		closed.wait, wake = wait{api.ForWindow, "Waiting for the maintenance window that opens at " + text.Stamp(opens)}, opens
	}
	verdicts = make(map[string]Verdict, len(fleet.Candidates))
	for place, c := range slices.SortedFunc(slices.Values(fleet.Candidates), inTurn) {
		verdict := closed
		if wake.IsZero() {
			verdict = a.judge(c)
		}
		verdict.Look = verdict.Look || place < lookAhead
		verdicts[c.Node.Name] = verdict
	}
	return verdicts, wake
}

func inTurn(a, b *Candidate) int {
	return cmp.Or(when.Compare(a.Deadline, b.Deadline), a.Since.Compare(b.Since), cmp.Compare(a.Node.Name, b.Node.Name))
}

type admission struct {
	Fleet
	// down names the nodes that count against limit, with those admitted in this round.
	down  sets.Set[string]
	limit int
	full  string
	// admitted names the nodes that this round has given a place.
	admitted     sets.Set[string]
	controlPlane map[string]*corev1.Node
	members      map[string]*membership
	room         *room
}

type membership struct {
	nodes sets.Set[string]
	down  int
}

func newAdmission(fleet Fleet) *admission {
	a := &admission{
		Fleet: fleet, down: sets.New[string](), admitted: sets.New[string](),
		controlPlane: map[string]*corev1.Node{}, members: map[string]*membership{},
	}
	inScope := 0
	for _, node := range fleet.Nodes {
		if _, is := node.Labels["node-role.kubernetes.io/control-plane"]; is {
			a.controlPlane[node.Name] = node
		}
		if !fleet.Policy.NodeSelector.Matches(node.Labels) {
			continue
		}
		if inScope++; a.unavailable(node) && !drain.IsKeptCordoned(node) {
			a.down.Insert(node.Name)
		}
	}
	a.limit = fleet.Policy.Voluntary.MaxUnavailable.Of(inScope)
	// How many are down is left out, since it would rewrite every waiting status at each change.
	a.full = fmt.Sprintf("Waiting for a place: voluntary.maxUnavailable allows %s to be cordoned or not Ready", text.Count(a.limit, "node"))
	return a
}

func (a *admission) unavailable(node *corev1.Node) bool {
	return node.Spec.Unschedulable || !nodes.Ready(node) || a.Unconfirmed.Has(node.Name) || a.admitted.Has(node.Name)
}

func (a *admission) judge(c *Candidate) Verdict {
	if why := cmp.Or(a.lacksPlace(c), a.sharesControlPlane(c)); why != "" {
		return Verdict{wait: wait{api.ForPlace, why}}
	}
	needsRoom := a.Policy.Voluntary.RequireRoom && c.Evicts
	if c.Unseen || needsRoom && a.Moving.Unseen {
		a.givePlace(c) // for this round, so that no later node overtakes it
		return Verdict{Look: true}
	}
	if needsRoom {
		if homeless := a.makeRoom(c); homeless != nil {
			return Verdict{Look: true, wait: wait{api.ForRoom, fmt.Sprintf("Waiting for room: pod %s fits on no other node that is Ready and not cordoned", homeless)}}
		}
	}
	a.givePlace(c)
	return Verdict{Admitted: c, Look: true}
}

func (a *admission) lacksPlace(c *Candidate) (why string) {
	if a.unavailable(c.Node) {
		return ""
	}
	if a.down.Len() >= a.limit {
		return a.full
	}
	for event, share := range c.Limits {
		if a.members[event] == nil {
			all := sets.New(a.Members(event)...)
			a.members[event] = &membership{all, all.Intersection(a.down).Len()}
		}
		if m := a.members[event]; m.down >= share.Of(m.nodes.Len()) {
			return "Waiting for a place under the maxUnavailable of its own event"
		}
	}
	return ""
}

// sharesControlPlane guards etcd's quorum. Nodes that are down already do not wait for each other to return.
func (a *admission) sharesControlPlane(c *Candidate) (why string) {
	if a.controlPlane[c.Node.Name] == nil {
		return ""
	}
	for name, other := range a.controlPlane {
		stage := drain.MarksOf(other).Stage
		taken := stage.Draining() || a.admitted.Has(name) || stage.Held() && !c.Node.Spec.Unschedulable
		if name != c.Node.Name && (taken || a.unavailable(other) && !a.unavailable(c.Node)) {
			return "Waiting for a place: another control-plane node is out of service"
		}
	}
	return ""
}

func (a *admission) givePlace(c *Candidate) {
	name := c.Node.Name
	a.admitted.Insert(name)
	if a.down.Has(name) {
		return
	}
	a.down.Insert(name)
	for _, m := range a.members {
		if m.nodes.Has(name) {
			m.down++
		}
	}
}

// candidate describes the node to Admit.
func (d *decider) candidate(evicts bool) *Candidate {
	c := &Candidate{Node: d.Node, Deadline: d.Deadline, Evicts: evicts, Limits: map[string]setting.Share{}}
	for _, i := range d.Active {
		c.Since = when.Earliest(c.Since, askedAt(i))
		if limit, event := i.Spec.MaxUnavailable, eventKey(i.Spec.Event); limit != nil && event != "" {
			c.Limits[event] = setting.Share{IntOrString: *limit}
		}
	}
	if evicts {
		c.Unseen = d.Contents == nil || len(d.pods(func(pod *drain.Pod) bool { return pod.Unsure && pod.ToMove() })) > 0
		c.Moving = d.pods(d.needsRoom)
	}
	return c
}

// eventKey is the same for all Interruptions of one event. It is empty for one made by hand with no ID.
func eventKey(event api.Event) string {
	if event.ID == "" {
		return ""
	}
	return event.Source + "/" + event.ID
}

package conditions

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
)

var epoch = time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)

// world is one node with a stand-in for the handler. Its clock moves only from one timer to the next.
type world struct {
	situation

	rules []Rule
	wake  time.Time
	log   []string
}

type step func(*world)

func play(t *testing.T, rules string, steps ...step) *world {
	t.Helper()
	w := &world{rules: load(t, "rules: ["+rules+"]").allRules(), situation: situation{now: epoch, inScope: true, node: newNode("n")}}
	for _, do := range steps {
		do(w)
		w.pass()
	}
	return w
}

func newNode(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}, Annotations: map[string]string{}}}
}

func (w *world) pass() {
	for changed := true; changed; {
		d := decide(w.rules, w.situation)
		for rule, notice := range d.begin {
			w.stored = append(w.stored, &api.Interruption{
				ObjectMeta: metav1.ObjectMeta{Name: notice.ID, CreationTimestamp: metav1.NewTime(w.now)},
				Spec:       api.Spec{Event: api.Event{ID: notice.ID}, Terms: notice.Terms},
			})
			d.tracks.opened(rule)
			w.note("%s until %s", notice.Terms.Mode, notice.Terms.Until)
		}
		for _, i := range w.stored {
			if end, found := d.end[i.Name]; found {
				w.finish(i, end)
				w.note("%s", end)
			}
			if deadline, found := d.move[i.Name]; found {
				i.Spec.Deadline.Time = deadline
			}
		}
		w.tracks, w.wake, w.node.Annotations[Annotation] = d.tracks, d.wake, d.tracks.annotation()
		changed = len(d.begin)+len(d.end)+len(d.move) > 0
	}
}

func (w *world) note(format string, args ...any) {
	w.log = append(w.log, w.now.Sub(epoch).String()+" "+fmt.Sprintf(format, args...))
}

func (w *world) finish(i *api.Interruption, end api.End) {
	i.Spec.End = end
	i.Status.Enter(map[api.End]api.Phase{api.Complete: api.Completed, api.Cancel: api.Cancelled}[end], w.now)
}

func (w *world) last() *api.Interruption { return w.stored[len(w.stored)-1] }

func wait(d time.Duration) step {
	return func(w *world) {
		end := w.now.Add(d)
		for !w.wake.IsZero() && !w.wake.After(end) {
			w.now = w.wake
			w.pass()
		}
		w.now = end
	}
}

// sickSince sets the condition Sick, with a transition time at an offset from now.
func sickSince(offset time.Duration) step {
	return func(w *world) {
		w.node.Status.Conditions = []corev1.NodeCondition{{Type: "Sick", Status: "True", LastTransitionTime: metav1.NewTime(w.now.Add(offset))}}
	}
}

func label(key, value string) step { return func(w *world) { w.node.Labels[key] = value } }
func startAt(d time.Duration) step { return label("at", strconv.FormatInt(epoch.Add(d).Unix(), 10)) }
func ends(end api.End) step        { return func(w *world) { w.finish(w.last(), end) } }

func taint(value string, effect corev1.TaintEffect) step {
	return func(w *world) { w.node.Spec.Taints = []corev1.Taint{{Key: "sick", Value: value, Effect: effect}} }
}

func sick(w *world) { sickSince(0)(w) }
func well(w *world) {
	w.node.Status.Conditions, w.node.Spec.Taints, w.node.Labels = nil, nil, map[string]string{}
}
func deleted(w *world)      { w.stored = nil }
func rebooted(w *world)     { w.last().Status.Enter(api.Completed, w.now) }
func newLeader(w *world)    { w.tracks = restore(w.node) }
func leavesScope(w *world)  { w.inScope = false }
func breakerOpens(w *world) { w.breaker.open = true }
func breakerShuts(w *world) { w.breaker = breakerState{closedAt: w.now} }
func rulesGo(w *world)      { w.rules = nil }
func nowForced(w *world)    { w.rules[0].Mode = api.Forced }

func TestEpisodes(t *testing.T) {
	const (
		m, h      = time.Minute, time.Hour
		condition = "{type: Sick, for: 5m, clearFor: 10m}"
		manual    = "{type: Sick, until: manual}"
		tainted   = "{taint: sick}"
		drain     = " voluntary until complete"
	)
	episode := []step{sick, wait(h), well, wait(h)}
	for name, c := range map[string]struct {
		rules string
		steps []step
		want  []string
	}{
		"a signal drains once it has held, and completes once it has been clear": {condition, episode, []string{"5m0s" + drain, "1h10m0s complete"}},
		"a signal that clears in time does nothing":                              {condition, []step{sick, wait(4 * m), well, wait(h)}, nil},
		"a break restarts the hold":                                              {condition, []step{sick, wait(4 * m), well, sick, wait(h)}, []string{"9m0s" + drain}},
		"a short break is the same episode":                                      {condition, []step{sick, wait(h), well, wait(9 * m), sick, wait(h)}, []string{"5m0s" + drain}},
		"an old condition has held already":                                      {condition, []step{sickSince(-100 * h)}, []string{"0s" + drain}},
		"a time in the future counts as now":                                     {condition, []step{sickSince(100 * h), wait(h)}, []string{"5m0s" + drain}},
		"a condition's hold carries over to a new leader":                        {condition, []step{sick, wait(4 * m), newLeader, wait(h)}, []string{"5m1s" + drain}},
		"a label's hold starts again under a new leader":                         {"{label: sick, for: 5m}", []step{label("sick", ""), wait(4 * m), newLeader, wait(h)}, []string{"9m0s" + drain}},
		"a label's value has to match":                                           {"{label: sick=yes}", []step{label("sick", "no"), wait(m), label("sick", "yes")}, []string{"1m0s" + drain}},
		"a taint's value and effect have to match": {
			`{taint: "sick=yes:NoExecute"}`, []step{taint("no", "NoExecute"), taint("yes", "NoSchedule"), wait(m), taint("yes", "NoExecute")}, []string{"1m0s" + drain},
		},
		"a new leader goes on with the episode": {tainted, []step{taint("", ""), wait(h), newLeader, wait(h), well, wait(h)}, []string{"0s" + drain, "2h5m0s complete"}},
		"a new leader finds an episode that was never noted on the node": {
			tainted, []step{taint("", ""), func(w *world) { w.tracks = nil }, deleted, wait(h)}, []string{"0s" + drain},
		},
		"a cancelled episode is not drained again": {tainted, []step{taint("", ""), ends(api.Cancel), well, wait(m), taint("", ""), newLeader, wait(h)}, []string{"0s" + drain}},
		"a deleted episode is not drained again":   {tainted, []step{taint("", ""), deleted, newLeader, wait(100 * h)}, []string{"0s" + drain}},
		"the episode after a deleted one drains":   {tainted, []step{taint("", ""), deleted, well, wait(h), taint("", "")}, []string{"0s" + drain, "1h0m0s" + drain}},
		"manual outlasts the signal and its return": {
			manual, append(slices.Clone(episode), newLeader, sick, wait(h), ends(api.Complete), wait(h)), []string{"0s voluntary until manual"},
		},
		"a repair that does not hold is drained again": {
			manual, []step{sick, wait(h), well, wait(m), ends(api.Complete), wait(m), sick}, []string{"0s voluntary until manual", "1h2m0s voluntary until manual"},
		},
		"a signal that lingers after its reboot asks for no other": {
			"{type: Sick, until: reboot}", []step{sick, well, wait(m), rebooted, sick, wait(h)}, []string{"0s voluntary until reboot"},
		},
		"the third episode in a day waits for a person": {
			condition, slices.Repeat(episode, 3), []string{"5m0s" + drain, "1h10m0s complete", "2h5m0s" + drain, "3h10m0s complete", "4h5m0s voluntary until manual"},
		},
		"episodes of the day before do not count": {
			condition, append(slices.Repeat(episode, 2), wait(21*h), sick, wait(h)), []string{"5m0s" + drain, "1h10m0s complete", "2h5m0s" + drain, "3h10m0s complete", "25h5m0s" + drain},
		},
		"signals that overlap are one episode": {
			"{type: Sick}, {taint: sick}, {label: sick}", []step{sick, wait(m), taint("", ""), wait(m), label("sick", ""), well, wait(h), sick},
			[]string{"0s" + drain, "1m0s" + drain, "2m0s" + drain, "7m0s complete", "7m0s complete", "7m0s complete", "1h2m0s" + drain},
		},
		"one signal can cordon soon and drain later": {
			"{type: Sick, mode: cordon}, {type: Sick, for: 30m}", []step{sick, wait(h)}, []string{"0s cordon until complete", "30m0s" + drain},
		},
		"the hold starts again when the breaker closes": {condition, []step{breakerOpens, sick, wait(h), breakerShuts, wait(h)}, []string{"1h5m0s" + drain}},
		"an open breaker lets an episode end":           {condition, []step{sick, wait(h), breakerOpens, well, wait(h)}, []string{"5m0s" + drain, "1h10m0s complete"}},
		"an open breaker lets a rule notify":            {"{type: Sick, mode: notify}", []step{breakerOpens, sick}, []string{"0s notify until complete"}},
		"a node out of scope shows nothing":             {condition, []step{sick, wait(h), leavesScope, wait(h)}, []string{"5m0s" + drain, "1h10m0s complete"}},
		"a rule that is gone cancels its episode":       {manual, []step{sick, rulesGo}, []string{"0s voluntary until manual", "0s cancel"}},
		"a new mode is a new episode":                   {"{type: Sick, mode: notify}", []step{sick, nowForced}, []string{"0s notify until complete", "0s forced until complete", "0s cancel"}},
		"a new mode gives no broken node back":          {manual, []step{sick, well, wait(h), nowForced}, []string{"0s voluntary until manual"}},
		"a start label counts from shortly before it":   {"{label: at, startLabel: at}", []step{startAt(100 * h), wait(99 * h)}, []string{"96h0m0s" + drain}},
		"a start that is put off ends the episode":      {"{label: at, startLabel: at}", []step{startAt(h), startAt(100 * h), wait(h)}, []string{"0s" + drain, "5m0s complete"}},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, play(t, c.rules, c.steps...).log) })
	}
}

func TestDeadlines(t *testing.T) {
	const h, scheduled = time.Hour, "{label: at, startLabel: at}"
	for name, c := range map[string]struct {
		rules string
		steps []step
		want  time.Time
	}{
		"none by default":                      {"{type: Sick}", []step{sick}, time.Time{}},
		"the time allowed runs from the drain": {"{type: Sick, within: 1h}", []step{sickSince(-9 * h), wait(h)}, epoch.Add(h)},
		"a start is the deadline":              {scheduled, []step{startAt(h), wait(2 * h)}, epoch.Add(h)},
		"it follows a start that moves":        {scheduled, []step{startAt(h), startAt(100 * h)}, epoch.Add(100 * h)},
		"it goes with a withdrawn start":       {scheduled, []step{startAt(h), well}, time.Time{}},
		"it does not move into the past":       {scheduled, []step{startAt(h), startAt(-h)}, epoch.Add(h)},
		"a start that has passed gives none":   {scheduled, []step{startAt(-h)}, time.Time{}},
		"words give none":                      {scheduled, []step{label("at", "soon")}, time.Time{}},
		"a huge number gives none":             {scheduled, []step{label("at", "9223372036854775807")}, time.Time{}},
	} {
		t.Run(name, func(t *testing.T) {
			w := play(t, c.rules, c.steps...)
			require.Len(t, w.stored, 1)
			assert.WithinDuration(t, c.want, w.last().Spec.Deadline.Time, 0)
		})
	}
}

func TestASignalThatIsBackBeforeTheCacheShowsItsEndIsANewEpisode(t *testing.T) {
	w := play(t, "{type: Sick, clearFor: 0s}", sick, wait(time.Minute))
	for _, change := range []step{well, sick} {
		change(w)
		w.tracks = decide(w.rules, w.situation).tracks
	}
	w.pass()
	assert.Equal(t, []string{"0s voluntary until complete", "1m0s complete", "1m0s voluntary until complete"}, w.log)
}

func TestANodesOwnWordsStaySmallAndConcernOnlyThatNode(t *testing.T) {
	w := play(t, "{type: Sick, mode: cordon}")
	sick(w)
	w.node.Status.Conditions[0].Message = strings.Repeat("\x1b[2Jé\n", 100_000)
	w.node.Annotations[Annotation] = strings.Repeat("other-node, ", 10_000)
	newLeader(w)

	d := decide(w.rules, w.situation)
	notice := d.begin["condition Sick=True (cordon)"]
	assert.Equal(t, []string{"n"}, notice.Target.Nodes)
	assert.True(t, notice.Terms.SkipAdmission)
	assert.True(t, notice.NeverStale)
	assert.LessOrEqual(t, len(notice.Terms.Reason), api.MaxText)
	assert.NotContains(t, notice.Terms.Reason, "\x1b")
	assert.Len(t, d.tracks, 1)
}

func TestNothingIsRememberedOfAnEpisodeThatIsOver(t *testing.T) {
	w := play(t, "{type: Sick}", sick, well, wait(time.Hour))
	assert.Empty(t, w.tracks)
	assert.Empty(t, w.node.Annotations[Annotation])
	assert.Zero(t, w.wake)
}

func TestANodeIsKeptWhileItShowsASignal(t *testing.T) {
	for rule, want := range map[string]string{
		"{type: Sick, for: 1h}":       "the node still shows the condition Sick=True",
		"{type: sick, mode: cordon}":  "the node still shows the condition sick=True",
		"{type: Sick, until: reboot}": "",
		"{type: Sick, mode: notify}":  "",
		"{type: Sick, status: False}": "",
		"{label: at, startLabel: at}": "",
	} {
		w := play(t, rule, sick, startAt(100*time.Hour))
		assert.Equal(t, want, keeps(w.rules, w.node, w.now), rule)
	}
}

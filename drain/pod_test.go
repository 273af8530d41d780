package drain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestKubectlSaysWhichPodsStay(t *testing.T) {
	d := New(kubernetes.NewForConfigOrDie(&rest.Config{Host: "127.0.0.1:1"}), "lifeboat") // never called
	d.daemonSets.Put(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "agent", ResourceVersion: "1"}})
	ofDaemonSet := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: name, Controller: new(true)}}}
	}
	for name, c := range map[string]struct {
		pod   corev1.Pod
		stays bool
	}{
		"bare":                  {corev1.Pod{}, false},
		"with an emptyDir":      {corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}}}, false},
		"a mirror":              {corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{corev1.MirrorPodAnnotationKey: ""}}}, true},
		"a DaemonSet's":         {corev1.Pod{ObjectMeta: ofDaemonSet("agent")}, true},
		"a deleted DaemonSet's": {corev1.Pod{ObjectMeta: ofDaemonSet("gone")}, false},
	} {
		assert.Equal(t, c.stays, d.slimPod(&c.pod).Stays, name)
	}
}

func TestWhichLatePodsAreChased(t *testing.T) {
	w := &Watch{cordoned: true, owners: sets.New[types.UID]()}
	pod := func(uid, owner types.UID, created time.Duration, placed bool, tolerations ...corev1.Toleration) *Facts {
		return &Facts{UID: uid, Owner: &metav1.OwnerReference{UID: owner}, Created: t0.Add(created), Placed: placed, Tolerations: tolerations}
	}
	all := corev1.Toleration{Operator: corev1.TolerationOpExists}
	returned := func(pods ...*Facts) (uids []types.UID) {
		w.remember(pods, t0)
		for _, p := range pods {
			if w.history[p.UID].returned {
				uids = append(uids, p.UID)
			}
		}
		return uids
	}
	assert.Equal(t, []types.UID{"before a restart"}, returned(pod("first", "web", 0, true, all), pod("before a restart", "debug", time.Second, false, all)))
	assert.Equal(t, []types.UID{"tolerant", "put back"}, returned(
		pod("raced", "web", 0, false), pod("placed once", "new", 0, true), pod("tolerant", "other", 0, false, all), pod("put back", "web", 0, true),
	))
}

func TestSurgedPodsTakeReplacementsOneEach(t *testing.T) {
	surged := func(name string) *Facts {
		return &Facts{Name: name, UID: types.UID(name), Ready: true, Surged: &surgeRecord{At: t0, Replicas: 3, Ready: 3}}
	}
	a, b, replacement := surged("a"), surged("b"), &Facts{}
	d := &Deployment{Replicas: 3, MaxSurge: 2, Pods: []*Facts{b, a, {Ready: true}, replacement}}
	assert.Zero(t, d.SurgeRoom(), "the ReplicaSet has yet to start the second")
	assert.False(t, d.Replaced(a))

	replacement.Ready = true
	assert.True(t, d.Replaced(a))
	assert.False(t, d.Replaced(b))

	d.Pods = []*Facts{b, {Ready: true}, replacement}
	assert.False(t, d.Replaced(b), "nor once a has gone")
	assert.Equal(t, 1, d.SurgeRoom())
}

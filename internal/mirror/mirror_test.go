package mirror

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func node(name, version string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}}
}

// versions mirrors each node as its resource version, and returns the watch's end of that.
func versions() store[*corev1.Node, string] {
	return store[*corev1.Node, string]{New(Feed[*corev1.Node]{}, func(n *corev1.Node) *string { return &n.ResourceVersion })}
}

func TestOurOwnWriteShowsAtOnceAndALateEventDoesNotUndoIt(t *testing.T) {
	m := versions()
	m.Put(node("a", "10"))
	require.NoError(t, m.Update(node("a", "9")))
	require.NoError(t, m.Replace([]any{node("a", "9")}, "9"))
	assert.Equal(t, "10", *m.Get("", "a"))
	require.NoError(t, m.Update(node("a", "11")))
	assert.Equal(t, "11", *m.Get("", "a"))
}

func TestALateAnswerDoesNotBringBackWhatWasDeleted(t *testing.T) {
	m := versions()
	require.NoError(t, m.Add(node("a", "10")))
	require.NoError(t, m.Delete(node("a", "11")))
	m.Put(node("a", "10"))
	assert.Nil(t, m.Get("", "a"))
}

func TestANewListReplacesTheOldEvenIfVersionsWentBack(t *testing.T) {
	m := versions()
	index := m.Index(func(version *string) string { return *version })
	require.NoError(t, m.Replace([]any{node("same", "1"), node("changed", "8"), node("gone", "9")}, "9"))
	changes := 0
	m.OnChange(func(_, _ *string) { changes++ })
	require.NoError(t, m.Replace([]any{node("same", "1"), node("changed", "2")}, "3"))
	assert.Len(t, m.All(), 2)
	assert.Equal(t, 2, changes)
	assert.Equal(t, []int{1, 0, 0}, []int{index.Count("2"), index.Count("8"), index.Count("9")})
}

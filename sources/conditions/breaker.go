package conditions

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat/lifeboat/internal/setting"
)

// breaker stops new drains while too many nodes show a signal: the detector is then the likelier fault, and
// there would be nowhere to go. It counts one node at a time, so a change costs the same in any fleet.
type breaker struct {
	breakerState

	maxUnhealthy       setting.Share
	inScope, unhealthy sets.Set[string]
}

type breakerState struct {
	open     bool
	closedAt time.Time
}

func newBreaker(maxUnhealthy setting.Share) *breaker {
	return &breaker{maxUnhealthy: maxUnhealthy, inScope: sets.New[string](), unhealthy: sets.New[string]()}
}

// count notes how a node is. One that is gone is not in scope.
func (b *breaker) count(name string, inScope, unhealthy bool) {
	b.inScope.Delete(name)
	b.unhealthy.Delete(name)
	if inScope {
		b.inScope.Insert(name)
	}
	if inScope && unhealthy {
		b.unhealthy.Insert(name)
	}
}

// settle opens or closes the breaker by the count, and reports whether that was a change.
func (b *breaker) settle(now time.Time) (changed bool) {
	open := b.unhealthy.Len() > b.maxUnhealthy.Of(b.inScope.Len())
	if b.open && !open {
		b.closedAt = now
	}
	changed, b.open = open != b.open, open
	return changed
}

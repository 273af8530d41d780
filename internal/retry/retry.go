// Package retry holds the one pause that Lifeboat takes after a failure.
package retry

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// After is how long a failure is left alone. It never grows, since a long back-off can outlast a Spot notice.
const After = time.Second

// Until calls do until it succeeds, and reports whether it did so before ctx ended.
func Until(ctx context.Context, do func() error) bool {
	return wait.PollUntilContextCancel(ctx, After, true, func(context.Context) (bool, error) { return do() == nil, nil }) == nil
}

package handler

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/metrics"
)

// save writes whichever of an Interruption's spec and status differ, unless it has changed since it was read.
func (c *Cluster) save(ctx context.Context, before *api.Interruption, spec api.Spec, status api.Status) (err error) {
	next := before.DeepCopy()
	if !equality.Semantic.DeepEqual(before.Spec, spec) {
		next.Spec = spec
		if next, err = c.kube.Interruptions.Update(ctx, next, metav1.UpdateOptions{}); err != nil {
			return c.afterFailedSave(ctx, before.Name, err)
		}
		c.interruptions.Put(next.DeepCopy())
	}
	if !equality.Semantic.DeepEqual(before.Status, status) {
		next.Status = status
		if next, err = c.kube.Interruptions.UpdateStatus(ctx, next, metav1.UpdateOptions{}); err != nil {
			return c.afterFailedSave(ctx, before.Name, err)
		}
		c.interruptions.Put(next)
	}
	return nil
}

// afterFailedSave fetches the winner of a conflict, so that the next try does not wait for the watch.
func (c *Cluster) afterFailedSave(ctx context.Context, name string, err error) error {
	if apierrors.IsConflict(err) {
		_ = c.fetch(ctx, name) // if this fails too, the watch will do
	}
	return fmt.Errorf("writing Interruption %s: %w", name, err)
}

// fetch brings the view of one Interruption up to date.
func (c *Cluster) fetch(ctx context.Context, name string) error {
	i, err := c.kube.Interruptions.Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		c.interruptions.Put(i)
	}
	return err
}

// amend applies a change to the latest version of an Interruption, if that still exists.
func (c *Cluster) amend(ctx context.Context, name string, change func(*api.Interruption)) error {
	return ignoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored := c.interruptions.Get("", name)
		if stored == nil {
			return nil
		}
		changed := stored.DeepCopy()
		change(changed)
		return c.save(ctx, stored, changed.Spec, changed.Status)
	}))
}

// countForbidden shows a missing right that no watch would. A namespace that is being deleted is not one.
func countForbidden(err error) error {
	if (apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		metrics.Forbidden.Inc()
	}
	return err
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/lease"
	"github.com/lifeboat/lifeboat/internal/state"
	"github.com/lifeboat/lifeboat/internal/text"
)

// staleLease allows for the clock of the operator's machine.
const staleLease = 30 * time.Second

var errNoController = errors.New("no controller is running")

// installation is a Lifeboat that has run in the cluster.
type installation struct {
	namespace string
	*state.State
}

// findInstallation looks in --namespace, or else in all of them.
func (c *connection) findInstallation(ctx context.Context, client *kube.Client) (installation, error) {
	namespace := *c.flags.Namespace
	list, err := client.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + state.Name})
	switch {
	case apierrors.IsForbidden(err) && namespace == "":
		return installation{}, fmt.Errorf("say with --namespace where Lifeboat is, since you may not look everywhere: %w", err)
	case err != nil:
		return installation{}, err
	case len(list.Items) == 0 && namespace == "":
		return installation{}, fmt.Errorf("%w, and none has run in this cluster", errNoController)
	case len(list.Items) == 0:
		return installation{}, fmt.Errorf("%w in the namespace %s, and none has run there", errNoController, namespace)
	case len(list.Items) > 1:
		return installation{}, badUsage("choose with --namespace: Lifeboat has run in " + text.Few(mapped(list.Items, func(m corev1.ConfigMap) string { return m.Namespace })))
	}
	return installation{list.Items[0].Namespace, state.Of(&list.Items[0])}, nil
}

func (i installation) checkLeader(ctx context.Context, client *kube.Client) error {
	held, err := client.CoordinationV1().Leases(i.namespace).Get(ctx, lease.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if err != nil || ptr.Deref(held.Spec.HolderIdentity, "") == "" || held.Spec.RenewTime == nil || time.Since(held.Spec.RenewTime.Time) > staleLease {
		return fmt.Errorf("%w: nothing holds the lease %s/%s", errNoController, i.namespace, lease.Name)
	}
	return nil
}

// standing is what keeps the statuses from moving, if anything does.
type standing struct {
	Paused  bool   `json:"paused"`
	Warning string `json:"warning,omitempty"`
}

// standing tells what it is allowed to find out, since the right to read Interruptions is enough for a status.
func (c *connection) standing(ctx context.Context, client *kube.Client) (s standing) {
	found, err := c.findInstallation(ctx, client)
	if err == nil {
		s.Paused, err = found.Paused, found.checkLeader(ctx, client)
	}
	if errors.Is(err, errNoController) {
		s.Warning = err.Error()
	}
	return s
}

func (s standing) caution() string {
	if s.Paused {
		return cmp.Or(s.Warning, "Lifeboat is paused: only forced notices from the cloud are acted on")
	}
	return s.Warning
}

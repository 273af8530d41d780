// Package state keeps what the controller and the operator's commands tell each other, in a ConfigMap.
// The chart does not render it, so a GitOps sync does not undo a pause.
package state

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/lifeboat/lifeboat/internal/text"
)

// Name is the ConfigMap's name.
const Name = "lifeboat-state"

const configKey, pausedKey = "config.yaml", "pausedAt"

// State is the ConfigMap's content.
type State struct {
	// Config is the leader's config, defaults included.
	Config string
	Paused bool
}

// Of reads the ConfigMap.
func Of(configMap *corev1.ConfigMap) *State {
	return &State{Config: configMap.Data[configKey], Paused: configMap.Data[pausedKey] != ""}
}

// Publish stores the config that the leader runs with.
func Publish(ctx context.Context, client kubernetes.Interface, namespace, config string) error {
	return set(ctx, client, namespace, configKey, config)
}

// SetPaused pauses or resumes the installation.
func SetPaused(ctx context.Context, client kubernetes.Interface, namespace string, paused bool) error {
	since := ""
	if paused {
		since = text.Stamp(time.Now())
	}
	return set(ctx, client, namespace, pausedKey, since)
}

// set applies one key under a manager of its own, which leaves the other key alone.
func set(ctx context.Context, client kubernetes.Interface, namespace, key, value string) error {
	_, err := client.CoreV1().ConfigMaps(namespace).Apply(ctx, applycorev1.ConfigMap(Name, namespace).WithData(map[string]string{key: value}),
		metav1.ApplyOptions{FieldManager: "lifeboat-" + key, Force: true})
	return err
}

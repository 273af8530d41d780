package drain

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

type attachment struct{ node, volume string }

func attachmentOf(a *storagev1.VolumeAttachment) *attachment {
	return &attachment{node: a.Spec.NodeName, volume: ptr.Deref(a.Spec.Source.PersistentVolumeName, a.Name)}
}

type claim struct {
	volume   string
	shared   bool
	affinity *corev1.NodeSelector
}

func (d *Drainer) fetchClaim(ctx context.Context, name cache.ObjectName) (*claim, error) {
	pvc, err := d.kube.CoreV1().PersistentVolumeClaims(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	found := &claim{
		volume: pvc.Spec.VolumeName,
		shared: slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(pvc.Spec.AccessModes, corev1.ReadOnlyMany),
	}
	if found.volume == "" {
		return found, nil
	}
	switch volume, err := d.kube.CoreV1().PersistentVolumes().Get(ctx, found.volume, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return nil, err
	case volume.Spec.NodeAffinity != nil:
		found.affinity = volume.Spec.NodeAffinity.Required
	}
	return found, nil
}

// claimsOf returns those of the named claims that exist, and marks the pod unsure while any is unknown.
func (w *Watch) claimsOf(pod *Pod, names []string) []*claim {
	var claims []*claim
	for _, name := range names {
		found, known := w.claims.get(w, pod.Namespace, name)
		pod.Unsure = pod.Unsure || !known
		if found != nil {
			claims = append(claims, found)
		}
	}
	return claims
}

// lastingClaims returns the claims that the pod's replacement will mount too.
func (w *Watch) lastingClaims(pod *Pod) []*claim {
	return w.claimsOf(pod, pod.Claims[:len(pod.Claims)-pod.Scratch])
}

func (w *Watch) findVolumes(pod *Pod) {
	for _, c := range w.lastingClaims(pod) {
		if c.affinity != nil {
			pod.Volumes = append(pod.Volumes, c.affinity)
		}
	}
}

// attached goes by the pods that remain, not those that went, so it needs no memory across a restart.
func (w *Watch) attached(pods []*Pod) []string {
	var volumes []string
	for _, a := range w.attachmentOn.Get(w.node) {
		volumes = append(volumes, a.volume)
	}
	if len(volumes) == 0 || slices.ContainsFunc(pods, (*Pod).ToMove) {
		return nil
	}
	for _, pod := range pods {
		if pod.Told && (!pod.Terminating() || time.Now().Before(pod.ExitBy)) {
			continue // its volumes are about to be free, unlike those of a pod that is stuck
		}
		for _, c := range w.claimsOf(pod, pod.Claims) {
			volumes = slices.DeleteFunc(volumes, func(volume string) bool { return volume == c.volume })
		}
	}
	return volumes
}

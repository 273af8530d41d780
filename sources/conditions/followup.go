package conditions

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
)

// followUp is what a pass leaves to write, once it has stored the episodes that begin.
type followUp struct {
	node     *corev1.Node
	decision decision
}

// schedule replaces a node's follow-up.
func (s *signals) schedule(f *followUp) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending[f.node.Name] = f
	s.followUps.Add(f.node.Name)
}

// followUp writes the annotation after a beginning and before an end, so that no crash leaves it standing for an
// episode that has had no drain.
func (s *signals) followUp(ctx context.Context, name string) error {
	s.mu.Lock()
	f := s.pending[name]
	s.mu.Unlock()
	if f == nil {
		return nil
	}
	if err := s.annotate(ctx, f.node, f.decision.tracks.annotation()); err != nil {
		return err
	}
	if err := s.amend(ctx, f.decision); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending[name] == f {
		delete(s.pending, name)
	}
	return nil
}

func (s *signals) amend(ctx context.Context, d decision) (err error) {
	for name, end := range d.end {
		err = errors.Join(err, s.store.Amend(ctx, name, func(i *api.Interruption) {
			if !isEnded(i) {
				i.Spec.End = end
			}
		}))
	}
	for name, deadline := range d.move {
		err = errors.Join(err, s.store.Amend(ctx, name, func(i *api.Interruption) { i.Spec.Deadline = metav1.NewTime(deadline) }))
	}
	return err
}

func (s *signals) annotate(ctx context.Context, node *corev1.Node, value string) error {
	switch value {
	case node.Annotations[Annotation]:
		return nil
	case "":
		return s.patch(ctx, node, metadata{Annotations: map[string]*string{Annotation: nil}})
	}
	return s.patch(ctx, node, metadata{Annotations: map[string]*string{Annotation: &value}})
}

package handler

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lifeboat/lifeboat/sources"
)

// maxFetches bounds the unknown names in one notice that are worth a request each.
const maxFetches = 16

// target is one Interruption that a notice is for.
type target struct {
	name string
	// node is nil for an instance that is awaited, or a stored Interruption whose node is gone.
	node *corev1.Node
	// archived says that the Interruption is stored, and long over.
	archived bool
}

// targets is what a notice is for.
type targets struct {
	found []target
	// unknown lists the names that are of no node in scope.
	unknown []string
}

// resolve finds a notice's targets.
func (s *store) resolve(ctx context.Context, n sources.Notice) (all targets, err error) {
	switch to := n.Target; {
	case to.Instance != "":
		s.addTarget(&all, n, to.Instance, s.NodeOf(to.Instance))
	case to.ProviderID != "":
		if node := s.nodeWithProviderID(to.ProviderID); node != nil {
			s.addTarget(&all, n, node.Name, node)
		} else {
			all.unknown = []string{to.ProviderID}
		}
	case to.Selector != nil:
		for _, name := range s.selected(n) {
			s.addTarget(&all, n, name, s.Node(name))
		}
	default:
		all, err = s.named(ctx, n)
	}
	if len(all.found) > sources.MaxNodes {
		return targets{}, &sources.Refusal{Reason: fmt.Sprintf("it is for %d nodes, and one event can be for at most %d", len(all.found), sources.MaxNodes)}
	}
	return all, err
}

func (s *store) addTarget(all *targets, n sources.Notice, key string, node *corev1.Node) {
	t := target{name: nameOf(s.name, n.ID, key), node: node}
	if s.interruptions.Get("", t.name) != nil || node != nil && s.InScope(node) || node == nil && n.AwaitNode {
		all.found = append(all.found, t)
	} else {
		all.unknown = append(all.unknown, key)
	}
}

func (s *store) named(ctx context.Context, n sources.Notice) (all targets, err error) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(n.Target.Nodes))) {
		node, archived := s.Node(name), false
		if node == nil && len(all.unknown) < maxFetches {
			if node, archived, err = s.lookUp(ctx, n, name); err != nil {
				return targets{}, err
			}
		}
		if archived {
			all.found = append(all.found, target{name: nameOf(s.name, n.ID, name), archived: true})
		} else {
			s.addTarget(&all, n, name, node)
		}
	}
	return all, nil
}

// lookUp asks the API server for a node that the view lacks or, failing that, for the notice's archived Interruption.
func (s *store) lookUp(ctx context.Context, n sources.Notice, name string) (node *corev1.Node, archived bool, err error) {
	if len(content.IsDNS1123Subdomain(name)) > 0 {
		return nil, false, nil
	}
	if node, err = s.fetchNode(ctx, name); node != nil || err != nil {
		return node, false, err
	}
	stored, err := s.kube.Interruptions.Get(ctx, nameOf(s.name, n.ID, name), metav1.GetOptions{})
	return nil, err == nil && stored.Status.Archived, ignoreNotFound(err)
}

// selected names the nodes that a selector matches. An end also reaches those that it matched before.
func (s *store) selected(n sources.Notice) (names []string) {
	for _, node := range s.Nodes() {
		if n.Target.Selector.Matches(labels.Set(node.Labels)) {
			names = append(names, node.Name)
		}
	}
	if n.Terms.End != "" {
		selector := n.Target.Selector.String()
		for _, i := range s.byEvent.Get(eventKey(s.interruptionFor(n, target{}).Spec.Event)) {
			if i.Spec.Event.Selector == selector {
				names = append(names, i.Spec.Node.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// nodeWithProviderID matches by the ID's end only on AWS, or where that is all the sender gave: Azure's
// scale sets each number their machines from 0.
func (s *store) nodeWithProviderID(id string) *corev1.Node {
	instance := sources.Instance(id)
	claimants := s.nodesByInstance.Get(instance)
	if strings.HasPrefix(instance, "i-") || id == instance && len(claimants) == 1 {
		return s.NodeOf(instance)
	}
	if i := slices.IndexFunc(claimants, func(node *corev1.Node) bool { return strings.EqualFold(node.Spec.ProviderID, id) }); i >= 0 {
		return claimants[i]
	}
	return nil
}

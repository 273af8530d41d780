package main

import (
	"context"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/kube"
	"github.com/lifeboat/lifeboat/internal/lease"
	"github.com/lifeboat/lifeboat/internal/state"
	"github.com/lifeboat/lifeboat/sources"
)

type right = authorizationv1.ResourceAttributes

// neededRights lists what the controller asks of the API server.
func neededRights(namespace string) (rights []right) {
	add := func(on right, verbs ...string) {
		for _, on.Verb = range verbs {
			rights = append(rights, on)
		}
	}
	add(right{Resource: "nodes"}, "get", "list", "watch", "patch")
	add(right{Resource: "pods"}, "list", "watch", "patch", "delete")
	add(right{Resource: "pods", Subresource: "eviction"}, "create")
	add(right{Resource: "pods", Subresource: "status"}, "patch")
	add(right{Resource: "namespaces"}, "list", "watch")
	add(right{Resource: "persistentvolumeclaims"}, "get")
	add(right{Resource: "persistentvolumes"}, "get")
	add(right{Resource: "events"}, "create")
	add(right{Group: "apps", Resource: "daemonsets"}, "list", "watch")
	add(right{Group: "apps", Resource: "deployments"}, "list", "watch")
	add(right{Group: "apps", Resource: "replicasets"}, "get")
	add(right{Group: "policy", Resource: "poddisruptionbudgets"}, "list", "watch")
	add(right{Group: "storage.k8s.io", Resource: "volumeattachments"}, "list", "watch")
	add(right{Group: api.GroupVersion.Group, Resource: api.Resource}, "get", "list", "watch", "create", "update", "delete")
	add(right{Group: api.GroupVersion.Group, Resource: api.Resource, Subresource: "status"}, "update")
	add(right{Namespace: namespace, Group: "coordination.k8s.io", Resource: "leases"}, "create")
	add(right{Namespace: namespace, Group: "coordination.k8s.io", Resource: "leases", Name: lease.Name}, "get", "update")
	add(right{Namespace: namespace, Resource: "configmaps", Name: state.Name}, "create", "list", "watch", "patch")
	return rights
}

func (d *doctorCommand) checkRights(ctx context.Context, client *kube.Client, namespace string) {
	const serviceAccount = "system:serviceaccount:"
	reviews := client.AuthorizationV1()
	user := serviceAccount + namespace + ":" + d.account
	allowed := func(r right) (bool, error) {
		review, err := reviews.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			ResourceAttributes: &r, User: user, Groups: []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + namespace},
		}}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
	self, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil && strings.HasPrefix(self.Status.UserInfo.Username, serviceAccount+namespace+":") {
		user = self.Status.UserInfo.Username
		allowed = func(r right) (bool, error) {
			review, err := reviews.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &r},
			}, metav1.CreateOptions{})
			return err == nil && review.Status.Allowed, err
		}
	}

	finding := sources.Finding{Check: "the rights of " + user}
	var missing []string
	for _, r := range neededRights(namespace) {
		if has, err := allowed(r); err != nil {
			finding.Fault, finding.Mend, finding.Minor = "they could not be checked: "+err.Error(), "Run doctor in the controller's pod, or as an administrator.", true
			break
		} else if !has {
			missing = append(missing, strings.TrimSuffix(r.Verb+" "+r.Resource+"/"+r.Subresource, "/"))
		}
	}
	if len(missing) > 0 {
		finding.Fault, finding.Minor = "it may not "+strings.Join(missing, ", "), false
		finding.Mend = "Upgrade the chart, whose roles grant them. If the service account has another name, give --service-account."
	}
	d.findings = append(d.findings, finding)
}

// Package api defines the Interruption resource.
//
// +groupName=lifeboat.sh
// +versionName=v1alpha1
// +kubebuilder:object:generate=true
package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is where the API server serves Interruptions.
var GroupVersion = schema.GroupVersion{Group: "lifeboat.sh", Version: "v1alpha1"}

// Kind and Resource name the Interruption in manifests and in URLs.
const (
	Kind     = "Interruption"
	Resource = "interruptions"
)

// AddToScheme registers the Interruption with a scheme.
func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(GroupVersion, &Interruption{}, &InterruptionList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
}

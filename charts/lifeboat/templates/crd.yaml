{{- /*
A template, because Helm never upgrades what is in crds/. Deleting the CRD would delete every Interruption,
so Helm, Argo CD and Flux are each told to keep it.
*/}}
{{- $crd := .Files.Get "files/lifeboat.sh_interruptions.yaml" | fromYaml }}
{{- $keep := dict
  "helm.sh/resource-policy" "keep"
  "argocd.argoproj.io/sync-options" "Prune=false,Delete=false"
  "kustomize.toolkit.fluxcd.io/prune" "disabled"
}}
{{- $metadata := dict "annotations" $keep "labels" (include "lifeboat.labels" . | fromYaml) }}
{{- merge $crd (dict "metadata" $metadata) | toYaml }}

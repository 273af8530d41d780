apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lifeboat
  labels:
    {{- include "lifeboat.labels" . | nindent 4 }}
rules:
  # Record notices, and delete them a day after they finish.
  - apiGroups: [lifeboat.sh]
    resources: [interruptions]
    verbs: [get, list, watch, create, update, delete]
  # Say how far each one has come.
  - apiGroups: [lifeboat.sh]
    resources: [interruptions/status]
    verbs: [update]
  # Find a notice's node, read its signals, mark it and release it.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  # Follow a node's pods, patch one to surge it or to tell it the deadline, and delete it at its last call.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  # Move a pod within its budget.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Set DisruptionTarget before a delete, as an eviction does.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # Evict again the moment that a budget has room.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # Tell the pods that stay (a DaemonSet's) from the rest, and read how far a Deployment may surge.
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list, watch]
  # Find a surging pod's Deployment.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  # Read lifeboat.sh/surge on a namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # Learn where a pod's volumes can go, and whether a replacement can share them.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
  # Wait for volumes to detach before a node is Drained.
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list, watch]
  # Say on pods, nodes and Interruptions what was done and why.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "lifeboat.metadata" . | nindent 2 }}
rules:
  # Elect a leader. RBAC cannot limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [lifeboat]
    verbs: [get, update]
  # Publish the running config and follow the pause. The chart does not own this ConfigMap, so no sync undoes a pause.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [lifeboat-state]
    verbs: [list, watch, patch]
{{- range $role := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: lifeboat
  {{- if eq $role "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "lifeboat.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: lifeboat
subjects:
  - kind: ServiceAccount
    name: {{ $.Values.serviceAccount.name | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}

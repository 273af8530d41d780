apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "lifeboat.metadata" . | nindent 2 }}
spec:
  # Unlike minAvailable, this lets a single replica go.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "lifeboat.selector" . | nindent 6 }}

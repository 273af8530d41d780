{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "lifeboat.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "lifeboat.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8080}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    {{- concat .Values.networkPolicy.egress .Values.networkPolicy.extraEgress | toYaml | nindent 4 }}
{{- end }}

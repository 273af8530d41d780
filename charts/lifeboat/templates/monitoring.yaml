{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "lifeboat.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "lifeboat.selector" . | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: {{ .Values.serviceMonitor.interval | quote }}}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
{{- $group := (.Files.Get "files/alerts.yaml" | fromYaml).groups | first }}
{{- $names := list }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
  {{- $names = append $names $rule.alert }}
  {{- with $.Values.prometheusRule.runbookURL }}
    {{- $_ := set $rule.annotations "runbook_url" (print . "#" (lower $rule.alert)) }}
  {{- end }}
  {{- if not (has $rule.alert $.Values.prometheusRule.without) }}
    {{- $rules = append $rules $rule }}
  {{- end }}
{{- end }}
{{- range .Values.prometheusRule.without }}
  {{- if not (has . $names) }}
    {{- fail (printf "prometheusRule.without: %q is not one of %s" . (join ", " $names)) }}
  {{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "lifeboat.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    {{- list (set $group "rules" $rules) | toYaml | nindent 4 }}
{{- end }}

{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lifeboat-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "lifeboat.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
  annotations:
    {{- toYaml .Values.dashboard.annotations | nindent 4 }}
data:
  lifeboat.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}

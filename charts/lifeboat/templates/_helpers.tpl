{{/* A cluster has one Lifeboat, so no name or selector depends on the release's name. */}}
{{- define "lifeboat.selector" -}}
app.kubernetes.io/name: lifeboat
{{- end }}

{{- define "lifeboat.labels" -}}
{{ include "lifeboat.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | trunc 63 | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of a namespaced object. Further labels can follow it. */}}
{{- define "lifeboat.metadata" -}}
name: lifeboat
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "lifeboat.labels" . | nindent 2 }}
{{- end }}

{{- define "lifeboat.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* A replica that tolerated a drain's marks could be scheduled back onto the node that it has just left. */}}
{{- define "lifeboat.tolerations" -}}
{{- range $i, $toleration := .Values.tolerations }}
  {{- $keys := list "" "node.kubernetes.io/unschedulable" "lifeboat.sh/interrupted" }}
  {{- if and (has (.key | default "") $keys) (has (.effect | default "") (list "" "NoSchedule")) }}
    {{- fail (printf "tolerations[%d] would let Lifeboat run on a node that it drains: name the key of another taint" $i) }}
  {{- end }}
{{- end }}
{{- toYaml .Values.tolerations }}
{{- end }}

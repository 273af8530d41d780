{{/* Settings are variables, not arguments, so that a command under kubectl exec sees them too. */}}
{{- define "lifeboat.env" -}}
{{- $nats := .Values.nats }}
{{- if and $nats.url $nats.urlSecret.name }}
  {{- fail "set nats.url or nats.urlSecret, not both" }}
{{- else if contains "@" ($nats.url | default "") }}
  {{- fail "nats.url holds credentials, which anyone who can read the Deployment would see: use nats.urlSecret" }}
{{- end }}

{{- $env := dict }}
{{- range $name, $value := dict
  "GOMEMLIMIT" (include "lifeboat.goMemoryLimit" .)
  "LIFEBOAT_NAMESPACE" .Release.Namespace
  "LIFEBOAT_CONFIG" "/etc/lifeboat/config.yaml"
  "LIFEBOAT_DRY_RUN" .Values.dryRun
  "LIFEBOAT_LOG_LEVEL" .Values.log.level
  "LIFEBOAT_LOG_FORMAT" .Values.log.format
  "LIFEBOAT_SQS_QUEUE_URL" (join "," .Values.sqs.queueURLs)
  "LIFEBOAT_AWS_REGION" .Values.sqs.region
  "LIFEBOAT_NATS_URL" $nats.url
}}
  {{- if $value }}
    {{- $_ := set $env $name (dict "value" (toString $value)) }}
  {{- end }}
{{- end }}

{{- range $name, $secret := dict
  "LIFEBOAT_NATS_URL" $nats.urlSecret
  "LIFEBOAT_NATS_TOKEN" $nats.tokenSecret
  "LIFEBOAT_WEBHOOK_URL" .Values.webhook.urlSecret
}}
  {{- if $secret.name }}
    {{- $_ := set $env $name (dict "valueFrom" (dict "secretKeyRef" $secret)) }}
  {{- end }}
{{- end }}

{{- range $file, $secret := include "lifeboat.secretFiles" . | fromYaml }}
  {{- $_ := set $env (printf "LIFEBOAT_%s_FILE" ($file | snakecase | upper)) (dict "value" (print "/etc/lifeboat/" $file)) }}
{{- end }}

{{- range .Values.extraEnv }}
  {{- $_ := unset $env .name }}
{{- end }}
{{- $list := list }}
{{- range $name, $source := $env }}
  {{- $list = append $list (set $source "name" $name) }}
{{- end }}
{{- concat $list (.Values.extraEnv | default list) | toYaml }}
{{- end }}

{{/* The Secrets that are mounted, by file name. The flag for the file nats-ca is --nats-ca-file. */}}
{{- define "lifeboat.secretFiles" -}}
{{- range $kind := list "creds" "nkey" "ca" "cert" "key" }}
  {{- $secret := get $.Values.nats (print $kind "Secret") }}
  {{- if $secret.name }}
nats-{{ $kind }}: {{ toJson $secret }}
  {{- end }}
{{- end }}
{{- end }}

{{/* 85% of the memory limit, so that the collector works harder before the kernel would kill the process. */}}
{{- define "lifeboat.goMemoryLimit" -}}
{{- with dig "limits" "memory" "" (.Values.resources | default dict) }}
  {{- $unit := regexFind "[kMG]?i?$" (toString . | replace "K" "k") }}
  {{- $bytes := get (dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "ki" 1024 "Mi" 1048576 "Gi" 1073741824) $unit }}
  {{- $amount := regexReplaceAll "[kKMG]i?$" (toString .) "" }}
  {{- div (mulf $amount $bytes 0.85 | int64) 1048576 }}MiB
{{- end }}
{{- end }}

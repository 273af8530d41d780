apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "lifeboat.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A version or a config that does not start never takes the place of one that runs.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "lifeboat.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "lifeboat.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (toYaml .Values.config | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ .Values.serviceAccount.name | quote }}
      automountServiceAccountToken: true
      # A Service named lifeboat would inject LIFEBOAT_ variables, which are read as settings.
      enableServiceLinks: false
      tolerations:
        {{- include "lifeboat.tolerations" . | nindent 8 }}
      nodeSelector:
        {{- merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector | toYaml | nindent 8 }}
      {{- range $field, $value := pick .Values "priorityClassName" "imagePullSecrets" "affinity" "topologySpreadConstraints" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: lifeboat
          image: {{ include "lifeboat.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run]
          env:
            {{- include "lifeboat.env" . | nindent 12 }}
          {{- with .Values.extraEnvFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          # Patient, because a replica that is slow in a storm is worth more than one that is restarting.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/lifeboat, readOnly: true}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: settings
          projected:
            sources:
              - configMap: {name: lifeboat}
              {{- range $file, $secret := include "lifeboat.secretFiles" . | fromYaml }}
              - secret:
                  name: {{ $secret.name | quote }}
                  items: [{key: {{ $secret.key | quote }}, path: {{ $file }}}]
              {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}

# No image is published. Build one with `make image`, push it to your registry and name it here.
image:
  repository: localhost/lifeboat
  tag: ""                     # the chart's appVersion if empty
  digest: ""                  # sha256:...; wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The config file. A change restarts the pods.
config: {}
# Only log what would be done.
dryRun: false
log:
  level: info
  format: json

sqs:
  queueURLs: []
  region: ""                  # read from each queue's URL if empty

# A value that ends in Secret names a Secret in the release's namespace, and a key in it. An empty name turns it off.
nats:
  url: ""                     # with no password in it; several are separated by commas
  urlSecret: {name: "", key: url}
  tokenSecret: {name: "", key: token}
  credsSecret: {name: "", key: user.creds}
  nkeySecret: {name: "", key: user.nk}
  caSecret: {name: "", key: ca.crt}
  certSecret: {name: "", key: tls.crt}
  keySecret: {name: "", key: tls.key}

webhook:
  urlSecret: {name: "", key: url}

serviceAccount:
  create: true
  name: lifeboat
  annotations: {}             # for IRSA, eks.amazonaws.com/role-arn

# One replica leads, and the others stand by.
replicas: 2
priorityClassName: system-cluster-critical
# GOMEMLIMIT follows the memory limit. A CPU limit would slow the drains of a storm.
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 320Mi

nodeSelector: {}
tolerations: []               # none may tolerate a cordon
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      # On-demand machines: those that no platform labels as Spot.
      - weight: 100
        preference:
          matchExpressions:
            - {key: karpenter.sh/capacity-type, operator: NotIn, values: [spot]}
            - {key: eks.amazonaws.com/capacityType, operator: NotIn, values: [SPOT]}
            - {key: node.kubernetes.io/lifecycle, operator: NotIn, values: [spot]}
            - {key: node-role.kubernetes.io/spot-worker, operator: DoesNotExist}
            - {key: cloud.google.com/gke-spot, operator: NotIn, values: ["true"]}
            - {key: cloud.google.com/gke-preemptible, operator: NotIn, values: ["true"]}
            - {key: kubernetes.azure.com/scalesetpriority, operator: NotIn, values: [spot]}
topologySpreadConstraints:
  # Replicas share a node only where no other would take them.
  - topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: DoNotSchedule
    maxSkew: 1
    nodeTaintsPolicy: Honor
    matchLabelKeys: [pod-template-hash]
    labelSelector: {matchLabels: {app.kubernetes.io/name: lifeboat}}
  - topologyKey: topology.kubernetes.io/zone
    whenUnsatisfiable: ScheduleAnyway
    maxSkew: 1
    matchLabelKeys: [pod-template-hash]
    labelSelector: {matchLabels: {app.kubernetes.io/name: lifeboat}}

podLabels: {}
podAnnotations: {}
# The image runs as user 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

extraEnv: []                  # replaces a variable of the same name that the chart sets
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  runbookURL: ""              # where you keep docs/runbook.md; each alert links to its entry
  without: []                 # names of alerts to leave out

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

networkPolicy:
  enabled: false
  metricsFrom: []             # NetworkPolicy peers that may reach the metrics; anyone if empty
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]   # DNS
    - ports: [{port: 443}, {port: 6443}]                              # the API server, AWS and webhooks
    - ports: [{port: 4222}]                                           # NATS
    - ports: [{port: 80}]                                             # credentials from EKS Pod Identity or the node's role
      to: [{ipBlock: {cidr: 169.254.0.0/16}}, {ipBlock: {cidr: "fd00:ec2::/32"}}]
  extraEgress: []

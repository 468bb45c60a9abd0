image:
  repository: ""  # required: where you pushed the image of deploy/Dockerfile
  tag: ""  # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

kafka:
  brokers: ""  # required: host:port, split by commas
  group: geotag
  uploadedTopic: photos.uploaded
  startFrom: earliest
  tls:
    enabled: false
    secret: ""  # holds ca.crt, for a private authority
    mutual: false  # it also holds tls.crt and tls.key
  sasl:
    mechanism: ""  # turns TLS on; for OAUTHBEARER, put sasl_token_url or sasl_token_file in `settings`
    username: ""
    password: {name: "", key: password}

# One of url and existingClaim is required.
store:
  url: ""  # s3://bucket/prefix
  existingClaim: ""  # a ReadWriteMany volume
  credentialsSecret: ""  # its keys are AWS_* variables; or annotate the service account

redis:
  url: {name: "", key: url}

# Any other setting, for all processes, as `photo_roots: s3://uploads`. Each process below takes its own `settings`,
# and nodeSelector, tolerations and affinity.
settings: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
serviceAccount:
  annotations: {}

# A process runs a thread for each core of its CPU limit.
tagger:
  replicas: 2
  resources:
    requests: {cpu: "2", memory: 1Gi}
    limits: {cpu: "2", memory: 4Gi}

indexer:
  enabled: true
  learnFromUploads: false  # also index the uploads that have a user and a position; see docs/privacy.md
  replicas: 1
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {cpu: "2", memory: 4Gi}

trainer:
  enabled: true
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {cpu: "2", memory: 6Gi}

shard:
  count: 0  # with 0, each tagger holds the whole index
  replicas: 2
  token: {name: "", key: token}  # required with shards
  tlsSecret: ""  # holds ca.crt, tls.crt and tls.key, for *.RELEASE-geotag-shard.NAMESPACE.svc
  plaintext: false  # do without it, where the network is trusted or a mesh encrypts it
  # For two million photos a shard. Their features lie on the node's disk; spare memory caches them.
  resources:
    requests: {cpu: "1", memory: 4Gi, ephemeral-storage: 16Gi}
    limits: {cpu: "4", memory: 8Gi}

api:
  enabled: false
  replicas: 1
  token: {name: "", key: token}  # required
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {cpu: "2", memory: 4Gi}

# Scales the taggers on their lag, from tagger.replicas up.
keda:
  enabled: false
  brokers: ""  # default: kafka.brokers, with this namespace added to short names
  maxReplicas: 12
  lagThreshold: 200
  authenticationRef: ""  # your TriggerAuthentication, where Kafka asks for one

# Shards admit only this release's taggers and API. The lists hold NetworkPolicy peers and rules; empty allows all.
networkPolicy:
  enabled: true
  metricsFrom: []
  apiFrom: []
  egress: []

monitoring:
  serviceMonitor: false
  prometheusRule: false
  dashboard: false  # a ConfigMap for Grafana's sidecar
  labels: {}  # what your Prometheus selects by

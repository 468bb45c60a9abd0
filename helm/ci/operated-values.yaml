image: {repository: geotag, pullSecrets: [{name: pull}]}
kafka:
  brokers: kafka-0:9093,kafka-1:9093
  tls: {secret: kafka-tls, mutual: true}
  sasl: {mechanism: SCRAM-SHA-512, username: geotag, password: {name: kafka}}
store: {url: "s3://photos/index"}
serviceAccount: {annotations: {example.com/role: geotag}}
tagger: {nodeSelector: {pool: compute}, tolerations: [{key: compute, operator: Exists}]}
indexer: {learnFromUploads: true}
extraVolumes: [{name: uploads, persistentVolumeClaim: {claimName: uploads}}]
extraVolumeMounts: [{name: uploads, mountPath: /uploads, readOnly: true}]
extraEnv: [{name: AWS_REGION, value: eu-west-1}]
keda: {enabled: true, authenticationRef: kafka}
networkPolicy:
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{to: [{namespaceSelector: {}}]}]
monitoring: {serviceMonitor: true, prometheusRule: true, dashboard: true, labels: {release: prometheus}}

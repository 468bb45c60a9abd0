{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "geotag.name" $ }}
  labels: {{- include "geotag.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "geotag.selector" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - {ports: [{port: metrics}], from: {{ toJson .metricsFrom }}}
    - {ports: [{port: http}], from: {{ toJson .apiFrom }}}
    - ports: [{port: grpc}]
      from:
        - podSelector:
            matchLabels: {{- include "geotag.selector" $ | nindent 14 }}
            matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [tagger, api]}]
  {{- if .egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - podSelector:
            matchLabels: {{- include "geotag.selector" $ | nindent 14 }}
    {{- toYaml .egress | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}

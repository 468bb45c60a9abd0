{{- $labels := include "geotag.labels" . | fromYaml | merge (deepCopy .Values.monitoring.labels) }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "geotag.name" . }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  # The rules and the dashboard expect job="geotag" and a component.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "geotag.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], targetLabel: component}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "geotag.name" . }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "geotag.name" . }}-dashboard
  labels: {{- toYaml $labels | nindent 4 }}
    grafana_dashboard: "1"
data:
  geotag.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}

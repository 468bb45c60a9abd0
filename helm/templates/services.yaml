{{- $services := list (dict "name" "metrics" "port" "metrics" "number" 9464) }}
{{- if .Values.shard.count }}{{ $services = append $services (dict "name" "shard" "port" "grpc" "number" 7070) }}{{ end }}
{{- if .Values.api.enabled }}{{ $services = append $services (dict "name" "api" "port" "http" "number" 8080) }}{{ end }}
{{- range $services }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "geotag.name" $ }}-{{ .name }}
  labels: {{- include "geotag.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ .name }}
spec:
  {{- if ne .name "api" }}
  clusterIP: None
  publishNotReadyAddresses: true
  {{- end }}
  ports: [{name: {{ .port }}, port: {{ .number }}, targetPort: {{ .port }}}]
  selector: {{- include "geotag.selector" $ | nindent 4 }}
    {{- if ne .name "metrics" }}
    app.kubernetes.io/component: {{ .name }}
    {{- end }}
{{- end }}

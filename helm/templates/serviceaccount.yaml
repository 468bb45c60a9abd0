apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "geotag.name" . }}
  labels: {{- include "geotag.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}

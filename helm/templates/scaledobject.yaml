{{- if .Values.keda.enabled }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "geotag.name" . }}-tagger
  labels: {{- include "geotag.labels" . | nindent 4 }}
spec:
  scaleTargetRef: {name: {{ include "geotag.name" . }}-tagger}
  minReplicaCount: {{ .Values.tagger.replicas }}
  maxReplicaCount: {{ .Values.keda.maxReplicas }}
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: {{ include "geotag.kedaBrokers" . | quote }}
        consumerGroup: {{ quote .Values.kafka.group }}
        topic: {{ quote .Values.kafka.uploadedTopic }}
        offsetResetPolicy: {{ .Values.kafka.startFrom }}
        lagThreshold: {{ int .Values.keda.lagThreshold | quote }}
      {{- with .Values.keda.authenticationRef }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
{{- end }}

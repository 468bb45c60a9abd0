{{- range $number := until (int .Values.shard.count) }}
{{- $service := printf "%s-shard" (include "geotag.name" $) }}
{{- $name := printf "%s-%d" $service $number }}
{{- $selector := include "geotag.selector" $ | fromYaml | merge (dict "app.kubernetes.io/component" "shard" "shard" (toString $number)) }}
{{- $settings := dict "shards" $.Values.shard.count "shard_number" $number "shard_listen" "0.0.0.0:7070" }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "geotag.labels" $ | nindent 4 }}
spec:
  serviceName: {{ $service }}
  replicas: {{ $.Values.shard.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template: {{- include "geotag.pod" (dict "root" $ "role" "shard" "selector" $selector "settings" $settings) | nindent 4 }}
---
{{ include "geotag.disruptionBudget" (dict "root" $ "name" $name "selector" $selector) }}
{{- end }}

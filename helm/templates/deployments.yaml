{{- range $role := list "tagger" "indexer" "trainer" "api" }}
{{- $own := get $.Values $role }}
{{- if or (eq $role "tagger") $own.enabled }}
{{- $name := printf "%s-%s" (include "geotag.name" $) $role }}
{{- $selector := include "geotag.selector" $ | fromYaml | merge (dict "app.kubernetes.io/component" $role) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "geotag.labels" $ | nindent 4 }}
spec:
  {{- if not (and (eq $role "tagger") $.Values.keda.enabled) }}
  replicas: {{ dig "replicas" 1 $own }}
  {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template: {{- include "geotag.pod" (dict "root" $ "role" $role "selector" $selector) | nindent 4 }}
---
{{ include "geotag.disruptionBudget" (dict "root" $ "name" $name "selector" $selector) }}
{{- end }}
{{- end }}

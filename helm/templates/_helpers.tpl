{{/* Short enough for a shard's pod names and revision labels. */}}
{{- define "geotag.name" -}}
{{ ternary .Release.Name (printf "%s-geotag" .Release.Name) (contains "geotag" .Release.Name) | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "geotag.selector" -}}
app.kubernetes.io/name: geotag
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "geotag.labels" -}}
{{ include "geotag.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Each replica by name, so that a tagger can pass over the one that hangs. In full, since gRPC
rejects a wildcard certificate over a single label. */}}
{{- define "geotag.shardAddresses" -}}
{{- $name := include "geotag.name" . }}
{{- $shards := list }}
{{- range $shard := until (int .Values.shard.count) }}
{{- $replicas := list }}
{{- range until (int $.Values.shard.replicas) }}
{{- $replicas = append $replicas (printf "%s-shard-%d-%d.%s-shard.%s.svc:7070" $name $shard . $name $.Release.Namespace) }}
{{- end }}
{{- $shards = append $shards (join "|" $replicas) }}
{{- end }}
{{- join "," $shards }}
{{- end }}

{{/* KEDA runs in a namespace of its own, where a service's short name means nothing. */}}
{{- define "geotag.kedaBrokers" -}}
{{- $brokers := list }}
{{- range splitList "," (nospace .Values.kafka.brokers) }}
{{- $brokers = append $brokers (regexReplaceAll "^([^.:]+)(:[0-9]+)?$" . (printf "${1}.%s.svc${2}" $.Release.Namespace)) }}
{{- end }}
{{- default (join "," $brokers) .Values.keda.brokers }}
{{- end }}

{{/* Takes root, name and the selector's labels. */}}
{{- define "geotag.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name }}
  labels: {{- include "geotag.labels" .root | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
{{- end }}

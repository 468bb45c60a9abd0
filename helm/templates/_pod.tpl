{{/* Every process's pod. Takes root, role, the selector's labels, and the settings that are this pod's alone. */}}
{{- define "geotag.pod" -}}
{{- $values := .root.Values }}
{{- $own := get $values .role }}
{{- $settings := dict "metrics_host" "0.0.0.0" "metrics_port" 9464 | merge (default dict .settings) }}
{{- $secrets := dict }}
{{- $files := dict }}

{{- if $values.store.existingClaim }}
{{- $_ := set $settings "index" "/data/index" }}
{{- else }}
{{- $_ := set $settings "index" (required "store.url or store.existingClaim is required" $values.store.url) }}
{{- end }}
{{- if $values.redis.url.name }}{{ $_ := set $secrets "redis_url" $values.redis.url }}{{ end }}

{{- if has .role (list "tagger" "indexer") }}
{{- with $values.kafka }}
{{- $_ := set $settings "brokers" (required "kafka.brokers is required" .brokers) }}
{{- $_ := merge $settings (dict "group" .group "uploaded_topic" .uploadedTopic "kafka_tls" .tls.enabled) }}
{{- /* An indexer that skipped the labeled photos so far would leave them out for good. */}}
{{- if eq $.role "tagger" }}{{ $_ := set $settings "start_from" .startFrom }}{{ end }}
{{- if .tls.secret }}
{{- $_ := set $files "kafka" (dict "secretName" .tls.secret) }}
{{- $_ := set $settings "kafka_ca_file" "/secrets/kafka/ca.crt" }}
{{- end }}
{{- if .tls.mutual }}
{{- $_ := required "kafka.tls.mutual needs kafka.tls.secret" .tls.secret }}
{{- $_ := merge $settings (dict "kafka_cert_file" "/secrets/kafka/tls.crt" "kafka_key_file" "/secrets/kafka/tls.key") }}
{{- end }}
{{- if .sasl.mechanism }}
{{- $_ := merge $settings (dict "sasl_mechanism" .sasl.mechanism "sasl_username" .sasl.username) }}
{{- if or .sasl.password.name (ne .sasl.mechanism "OAUTHBEARER") }}{{ $_ := set $secrets "sasl_password" .sasl.password }}{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{- if and $values.shard.count (has .role (list "tagger" "api" "shard")) }}
{{- $_ := set $secrets "shard_token" $values.shard.token }}
{{- if ne .role "shard" }}{{ $_ := set $settings "shard_addresses" (include "geotag.shardAddresses" .root) }}{{ end }}
{{- if $values.shard.plaintext }}
{{- $_ := set $settings "shard_plaintext" true }}
{{- else }}
{{- $_ := required "shards need shard.tlsSecret, or shard.plaintext where the network is trusted" $values.shard.tlsSecret }}
{{- end }}
{{- with $values.shard.tlsSecret }}
{{- if eq $.role "shard" }}
{{- $_ := set $files "shard" (dict "secretName" .) }}
{{- $_ := merge $settings (dict "shard_cert_file" "/secrets/shard/tls.crt" "shard_key_file" "/secrets/shard/tls.key") }}
{{- else }}
{{- $_ := set $files "shard" (dict "secretName" . "items" (list (dict "key" "ca.crt" "path" "ca.crt"))) }}
{{- $_ := set $settings "shard_ca_file" "/secrets/shard/ca.crt" }}
{{- end }}
{{- end }}
{{- end }}

{{- if $own.learnFromUploads }}{{ $_ := set $settings "learn_from_uploads" true }}{{ end }}

{{- if eq .role "api" }}
{{- $_ := set $settings "api_listen" "0.0.0.0:8080" }}
{{- $_ := set $secrets "api_token" $values.api.token }}
{{- end -}}

metadata:
  labels: {{- include "geotag.labels" .root | fromYaml | merge (deepCopy .selector) | toYaml | nindent 4 }}
  annotations: {{- toYaml $values.podAnnotations | nindent 4 }}
spec:
  serviceAccountName: {{ include "geotag.name" .root }}
  automountServiceAccountToken: false
  # A service called geotag-something would set GEOTAG_* variables.
  enableServiceLinks: false
  imagePullSecrets: {{- toYaml $values.image.pullSecrets | nindent 4 }}
  {{- with pick $own "nodeSelector" "tolerations" "affinity" }}{{ toYaml . | nindent 2 }}{{ end }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- toYaml .selector | nindent 10 }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: {{ .role }}
      image: "{{ required "image.repository is required" $values.image.repository }}:{{ default .root.Chart.AppVersion $values.image.tag }}"
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args: [run, {{ .role }}]
      {{- with $values.store.credentialsSecret }}
      envFrom: [{secretRef: {name: {{ quote . }}}}]
      {{- end }}
      env:
        {{- range $name, $value := mergeOverwrite $settings $values.settings (default dict $own.settings) }}
        - name: GEOTAG_{{ upper $name }}
          {{- /* Through JSON, since a large number would otherwise be written as 2.68e+08. */}}
          value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
        {{- end }}
        {{- range $name, $secret := $secrets }}
        - name: GEOTAG_{{ upper $name }}
          valueFrom:
            secretKeyRef:
              name: {{ required (printf "the %s needs the name of a secret for %s" $.role $name) $secret.name | quote }}
              key: {{ quote $secret.key }}
        {{- end }}
        {{- with $values.extraEnv }}{{ toYaml . | nindent 8 }}{{ end }}
      ports:
        - {name: metrics, containerPort: 9464}
        {{- if eq .role "shard" }}
        - {name: grpc, containerPort: 7070}
        {{- else if eq .role "api" }}
        - {name: http, containerPort: 8080}
        {{- end }}
      startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 90}
      readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 5}
      livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 20, timeoutSeconds: 10}
      resources: {{- toYaml $own.resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $values.store.existingClaim }}
        - {name: index, mountPath: /data, readOnly: {{ not (has .role (list "indexer" "trainer")) }}}
        {{- end }}
        {{- range $name, $_ := $files }}
        - {name: {{ $name }}, mountPath: /secrets/{{ $name }}, readOnly: true}
        {{- end }}
        {{- with $values.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- with $values.store.existingClaim }}
    - {name: index, persistentVolumeClaim: {claimName: {{ quote . }}}}
    {{- end }}
    {{- range $name, $secret := $files }}
    - {name: {{ $name }}, secret: {{ toJson $secret }}}
    {{- end }}
    {{- with $values.extraVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}

# For Compose and the chart alike. Installations that share a Prometheus are told apart by namespace.
groups:
  - name: geotag
    rules:
      - alert: GeotagLag
        expr: sum by (namespace, component) (geotag_consumer_lag_messages) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1,000 messages have been waiting for ten minutes.
          runbook: docs/monitoring.md#geotaglag
      - alert: GeotagWorkerStuck
        expr: geotag_stalled_seconds > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A process has work, makes no progress, and waits for nothing.
          runbook: docs/monitoring.md#geotagworkerstuck
      - alert: GeotagProcessDown
        expr: up{job="geotag"} == 0 or geotag_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A process does not answer, or has not loaded its index.
          runbook: docs/monitoring.md#geotagprocessdown
      - alert: GeotagOutage
        expr: sum by (namespace, code) (increase(geotag_waits_total{code=~"broker.*|store.*"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Workers are waiting for Kafka or the store.
          runbook: docs/monitoring.md#geotagoutage
      - alert: GeotagDeadLetters
        expr: |
          sum by (namespace) (increase(geotag_dead_letters_total[10m]))
            > 10 + 0.02 * sum by (namespace) (increase(geotag_photos_total[10m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than 2% of the messages become dead letters.
          runbook: docs/monitoring.md#geotagdeadletters
      - alert: GeotagShardDown
        expr: min by (namespace, shard) (geotag_shard_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A tagger reaches no replica of a shard.
          runbook: docs/monitoring.md#geotagsharddown
      - alert: GeotagIndexStale
        expr: |
          max by (namespace) (geotag_index_published_timestamp_seconds)
            - on (namespace) group_right () (geotag_index_published_timestamp_seconds > 0) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A process serves a version that is well behind the latest.
          runbook: docs/monitoring.md#geotagindexstale
      - alert: GeotagAccuracyFalling
        expr: |
          sum by (namespace) (increase(geotag_audits_total{outcome="wrong"}[6h]))
            > 3 + 0.05 * sum by (namespace) (increase(geotag_audits_total{outcome!="unlocated"}[6h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of the blind pins are over 1 km from the photo's GPS.
          runbook: docs/monitoring.md#geotagaccuracyfalling

# Each alert fires for its fault, and not for the healthy series beside it.
rule_files: [../../deploy/prometheus/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'geotag_consumer_lag_messages{namespace="ill", component="tagger", pod="a"}', values: 600x30}
      - {series: 'geotag_consumer_lag_messages{namespace="ill", component="tagger", pod="b"}', values: 600x30}
      - {series: 'geotag_consumer_lag_messages{namespace="well", component="tagger"}', values: 0x24 5000x5}
      - {series: 'geotag_stalled_seconds{namespace="ill"}', values: 0+60x30}
      - {series: 'geotag_stalled_seconds{namespace="well"}', values: 3x30}
      - {series: 'up{namespace="ill", job="geotag"}', values: 0x30}
      - {series: 'up{namespace="well", job="another"}', values: 0x30}
      - {series: 'geotag_ready{namespace="loading"}', values: 0x30}
      - {series: 'geotag_waits_total{namespace="ill", code="store_unavailable"}', values: 0+30x30}
      - {series: 'geotag_waits_total{namespace="well", code="fetch_failed"}', values: 0+30x30}
      - {series: 'geotag_dead_letters_total{namespace="ill", code="not_found"}', values: 0+10x30}
      - {series: 'geotag_photos_total{namespace="ill"}', values: 0+100x30}
      - {series: 'geotag_dead_letters_total{namespace="well", code="not_found"}', values: 0+10x30}
      - {series: 'geotag_photos_total{namespace="well"}', values: 0+1000x30}
      - {series: 'geotag_shard_up{namespace="ill", shard="0"}', values: 1x30}
      - {series: 'geotag_shard_up{namespace="ill", shard="1"}', values: 1x10 0x20}
      - {series: 'geotag_index_published_timestamp_seconds{namespace="ill", pod="indexer"}', values: 1000+60x30}
      - {series: 'geotag_index_published_timestamp_seconds{namespace="ill", pod="behind"}', values: 1000x30}
      - {series: 'geotag_index_published_timestamp_seconds{namespace="ill", pod="starting"}', values: 0x30}
      - {series: 'geotag_index_published_timestamp_seconds{namespace="well", pod="quiet"}', values: 5x30}
      - {series: 'geotag_audits_total{namespace="ill", outcome="right"}', values: 0+8x30}
      - {series: 'geotag_audits_total{namespace="ill", outcome="wrong"}', values: 0+2x30}
      - {series: 'geotag_audits_total{namespace="ill", outcome="unlocated"}', values: 0+500x30}
      - {series: 'geotag_audits_total{namespace="well", outcome="right"}', values: 0+100x30}
      - {series: 'geotag_audits_total{namespace="well", outcome="wrong"}', values: 0+1x30}
    promql_expr_test:
      - expr: count by (alertname, namespace, shard, pod) (ALERTS{alertstate="firing"})
        eval_time: 29m
        exp_samples:
          - {labels: '{alertname="GeotagLag", namespace="ill"}', value: 1}
          - {labels: '{alertname="GeotagWorkerStuck", namespace="ill"}', value: 1}
          - {labels: '{alertname="GeotagProcessDown", namespace="ill"}', value: 1}
          - {labels: '{alertname="GeotagProcessDown", namespace="loading"}', value: 1}
          - {labels: '{alertname="GeotagOutage", namespace="ill"}', value: 1}
          - {labels: '{alertname="GeotagDeadLetters", namespace="ill"}', value: 1}
          - {labels: '{alertname="GeotagShardDown", namespace="ill", shard="1"}', value: 1}
          - {labels: '{alertname="GeotagIndexStale", namespace="ill", pod="behind"}', value: 1}
          - {labels: '{alertname="GeotagAccuracyFalling", namespace="ill"}', value: 1}

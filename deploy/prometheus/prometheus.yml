global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: geotag
    # By DNS, so that every replica of `docker compose up --scale` is found.
    dns_sd_configs:
      - {names: [tagger, indexer, trainer, shard, api], type: A, port: 9464}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: component}

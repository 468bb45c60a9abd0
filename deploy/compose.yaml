# One machine's stack. Its ports are published on loopback only. See docs/deployment.md.
name: geotag

x-environment: &environment
  GEOTAG_BROKERS: kafka:19092
  GEOTAG_INDEX: /data/index
  GEOTAG_REDIS_URL: redis://redis:6379/0
  GEOTAG_METRICS_HOST: 0.0.0.0
  GEOTAG_METRICS_PORT: "9464"
  GEOTAG_SHARD_TOKEN: ${GEOTAG_TOKEN:?set it to a secret of your choice}
  GEOTAG_SHARD_PLAINTEXT: "true"  # the stack's network does not leave this machine
  GEOTAG_API_TOKEN: ${GEOTAG_TOKEN:?set it to a secret of your choice}

x-container: &container
  image: geotag:0.1.0
  pull_policy: never
  environment: *environment
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

x-process: &process
  <<: *container
  restart: unless-stopped
  stop_grace_period: 30s
  volumes: ["index:/data"]
  depends_on:
    topics: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/healthz')"]
    interval: 30s

services:
  kafka:
    image: apache/kafka:4.0.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: STACK://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      retries: 10

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]

  topics:
    <<: *container
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [topics, create]
    depends_on:
      kafka: {condition: service_healthy}

  tagger:
    <<: *process
    command: [run, tagger, --shard-addresses, "shard:7070"]

  indexer:
    <<: *process
    command: [run, indexer]
    environment:
      <<: *environment
      GEOTAG_LEARN_FROM_UPLOADS: ${GEOTAG_LEARN_FROM_UPLOADS:-false}

  trainer:
    <<: *process
    command: [run, trainer]

  shard:
    <<: *process
    command: [run, shard, --shards, "1", --shard-listen, "0.0.0.0:7070"]

  api:
    <<: *process
    command: [run, api, --shard-addresses, "shard:7070", --api-listen, "0.0.0.0:8080"]
    ports: ["127.0.0.1:8080:8080"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/geotag.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/geotag.yaml:ro
      - ./grafana/dashboard.json:/etc/geotag/dashboard.json:ro
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_ADMIN_PASSWORD: ${GEOTAG_TOKEN:?set it to a secret of your choice}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/geotag/dashboard.json
      # Each of these would call its makers.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"

volumes:
  index:
  kafka:
  prometheus:

image: {repository: geotag}
kafka: {brokers: "kafka:9092"}
store: {existingClaim: index}
redis: {url: {name: redis}}
settings: {in_flight_bytes: 268435456, audit_share: 1}
shard: {count: 2, replicas: 2, token: {name: shard}, tlsSecret: shard-tls}
api: {enabled: true, token: {name: api}, settings: {threshold: 0.9}}

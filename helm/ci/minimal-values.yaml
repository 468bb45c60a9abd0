image: {repository: geotag}
kafka: {brokers: "kafka:9092"}
store: {url: "s3://photos/index", credentialsSecret: store}

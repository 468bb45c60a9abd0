apiVersion: v2
name: geotag
description: Says where the photos on a Kafka queue were taken. Kafka, Redis and the store are yours.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"

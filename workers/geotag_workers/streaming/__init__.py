"""Kafka: connections, topics, the messages on them, and consuming without loss."""

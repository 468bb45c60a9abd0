"""Shards as processes of their own, called over gRPC."""

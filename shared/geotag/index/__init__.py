"""Immutable segments in a versioned store, and the shards that search them. docs/index.md has the format."""

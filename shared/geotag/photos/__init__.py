"""Bytes to upright pixels and metadata; folders, manifests and sidecars."""

"""Putting photos into an index: building and rebuilding it."""

"""The Geotagger in a long-running process: the index watcher, the cache, the audit and retries."""

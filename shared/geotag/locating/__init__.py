"""The stages put together: building and training an index, and locating photos in it."""

"""`geotag run api`: locating over HTTP, and the page for trying it."""

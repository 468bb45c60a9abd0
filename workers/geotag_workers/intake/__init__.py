"""From a message to a photo's pixels: events, fetching and the decoder pool."""

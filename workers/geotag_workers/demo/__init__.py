"""The whole stream on loopback, with nothing to set up."""

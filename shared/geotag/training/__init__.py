"""Learning landmarks, transforms and the calibration from an index's own photos."""

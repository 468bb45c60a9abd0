"""What a training produces: transforms, calibration and landmarks."""

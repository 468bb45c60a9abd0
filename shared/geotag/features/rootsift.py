"""Upright RootSIFT, from SIFT's own detector."""

import cv2
import numpy as np
from PIL import Image

from geotag.arrays import Array

SIDE_PIXELS = 512
MAX_KEYPOINTS = 1200
# Half OpenCV's default, which finds too little at night and in haze.
_CONTRAST = 0.02


def detect(pixels: Image.Image) -> tuple[Array, Array, tuple[int, int]]:
    """Frames (n, 3) and descriptors (n, 128), in a picture of the size that comes third."""
    cv2.setNumThreads(1)
    grey = pixels.convert("L")
    grey.thumbnail((SIDE_PIXELS, SIDE_PIXELS))
    image, sift = np.asarray(grey), cv2.SIFT.create(contrastThreshold=_CONTRAST)
    # The detector repeats a point for each of its orientations, and we want none.
    found = {(point.pt, point.size): point for point in sift.detect(image)}.values()
    points = sorted(found, key=lambda point: (-point.response * point.size**0.5, point.pt))[:MAX_KEYPOINTS]
    if not points:
        return np.zeros((0, 3), np.float32), np.zeros((0, 128), np.float32), grey.size
    for point in points:
        point.angle = 0
    descriptors = np.asarray(sift.compute(image, points)[1], np.float32)
    frames = np.array([(*point.pt, point.size) for point in points], np.float32)
    return frames, np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1)), grey.size

"""The small copy of each reference that an index keeps, from which its features can be made again."""

import io

from PIL import Image

from geotag.locating.presets.base import AnyExtractor
from geotag.photos.decoding import decode
from geotag.records import Features

# As much as any preset's extractor uses.
RENDITION_PIXELS = 512
_QUALITY = 88


def make_rendition(pixels: Image.Image) -> bytes:
    """Pixels only: none of the original's metadata is copied."""
    small, file = pixels.copy(), io.BytesIO()
    small.thumbnail((RENDITION_PIXELS, RENDITION_PIXELS))
    small.save(file, "JPEG", quality=_QUALITY)
    return file.getvalue()


def features_of_rendition(extractor: AnyExtractor, rendition: bytes) -> Features:
    return extractor.extract(decode(rendition, RENDITION_PIXELS**2).pixels)

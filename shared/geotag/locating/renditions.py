"""The small copy of each reference that an index keeps, from which its features can be made again."""

import io
from dataclasses import replace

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


def reference_features(extractor: AnyExtractor, pixels: Image.Image) -> Features:
    """All that the index stores of a photo."""
    features = extractor.extract(pixels)
    return (
        replace(features, witness=extractor.witness(pixels))
        if extractor.witness and extractor.model.witness
        else features
    )


def features_of_rendition(extractor: AnyExtractor, rendition: bytes) -> Features:
    return reference_features(extractor, decode_rendition(rendition))


def decode_rendition(rendition: bytes) -> Image.Image:
    return decode(rendition, RENDITION_PIXELS**2).pixels

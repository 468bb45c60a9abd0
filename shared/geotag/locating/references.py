"""A labeled photo, made ready for the index."""

import io
from dataclasses import replace

from PIL import Image

from geotag.errors import InputError
from geotag.locating.extractors import AnyExtractor
from geotag.photos.decoding import Decoder, decode
from geotag.photos.labels import Labels
from geotag.photos.metadata import Metadata
from geotag.records import Details, Features, Reference

RENDITION_PIXELS = 512
_RENDITION_QUALITY = 88


def make_reference(
    extractor: AnyExtractor,
    id: str,
    data: bytes,
    labels: Labels,
    uri: str | None = None,
    beside: Metadata | None = None,
    decoder: Decoder = decode,
) -> Reference:
    """What the user says comes first, then a sidecar, then the photo itself."""
    photo = decoder(data, max(extractor.area, RENDITION_PIXELS**2 * 3 // 4))
    own = (beside or Metadata()).completed_by(photo.metadata)
    position = labels.position or own.position
    if position is None:
        raise InputError("no_position", "the photo has no position: none was given, and it carries no usable GPS")
    if labels.accuracy_m:
        position = replace(position, accuracy_m=labels.accuracy_m)
    tags = labels.tags or own.tags
    details = Details(id=id, uri=uri, user=labels.user or None, tags=tags, landmark=labels.landmark or None)
    return Reference(details, position, extractor.extract(photo.pixels), _rendition(photo.pixels))


def features_of_rendition(extractor: AnyExtractor, rendition: bytes) -> Features:
    return extractor.extract(decode(rendition, RENDITION_PIXELS**2).pixels)


def _rendition(pixels: Image.Image) -> bytes:
    """Pixels only: none of the original's metadata is copied."""
    small, file = pixels.copy(), io.BytesIO()
    small.thumbnail((RENDITION_PIXELS, RENDITION_PIXELS))
    small.save(file, "JPEG", quality=_RENDITION_QUALITY)
    return file.getvalue()

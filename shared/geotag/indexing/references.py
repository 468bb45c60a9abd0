"""A labeled photo, made ready for the index."""

from pathlib import Path

from geotag.errors import InputError
from geotag.locating.presets.base import AnyExtractor
from geotag.locating.renditions import RENDITION_PIXELS, make_rendition, reference_features
from geotag.photos.decoding import Decoder, decode
from geotag.photos.labels import Labels
from geotag.photos.precedence import known_metadata
from geotag.records import Details, Reference


def make_reference(
    extractor: AnyExtractor,
    id: str,
    data: bytes,
    labels: Labels,
    uri: str | None = None,
    path: Path | None = None,
    decoder: Decoder = decode,
) -> Reference:
    """`path` is the photo's file, for its sidecars."""
    photo = decoder(data, max(extractor.area, RENDITION_PIXELS**2 * 3 // 4))
    known = known_metadata(photo.metadata, path, labels)
    if known.position is None:
        raise InputError("no_position", "the photo has no position: none was given, and it carries no usable GPS")
    details = Details(
        id=id,
        uri=uri,
        user=labels.user or None,
        tags=known.tags,
        landmark=labels.landmark or None,
        private=labels.private,
        taken=known.taken,
        camera=known.camera,
        has_own_position=labels.position is None,
    )
    return Reference(details, known.position, reference_features(extractor, photo.pixels), make_rendition(photo.pixels))

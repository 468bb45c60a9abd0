"""A photo's own metadata without its pixels, for a first pass over many files."""

from contextlib import suppress
from pathlib import Path

from PIL import Image

from geotag.photos.decoding import decode, read_file
from geotag.photos.embedded import read_metadata
from geotag.photos.metadata import Metadata

# Opening one of these gives all its metadata. A PNG may keep some behind its pixels.
_SAY_ALL_WHEN_OPENED = ("JPEG", "HEIF", "AVIF", "WEBP")


def read_header(path: Path) -> Metadata:
    """Raises InputError, though not for damage to the pixels alone."""
    if path.is_file():
        with suppress(Exception), Image.open(path, formats=_SAY_ALL_WHEN_OPENED) as image:  # `decode` names the fault
            return read_metadata(b"", image)
    data = read_file(path)
    with suppress(Exception):
        # Most RAW files hold it in their container, and the others only in their preview.
        if (found := read_metadata(data, Image.new("L", (1, 1)))).taken:
            return found
    return decode(data, 1).metadata

"""JPEG XL, which Pillow does not read."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from PIL import Image

from geotag.limits import MAX_SIDECAR_BYTES
from geotag.photos.boxes import read_boxes

_CODESTREAM_START = b"\xff\x0a"
_CONTAINER_START = b"\0\0\0\x0cJXL \r\n\x87\n"
# The size header's tables: the bits that a side may take, and the ratios that can stand for the width.
_SIDE_BITS = (9, 13, 18, 30)
_RATIOS = (None, 1, 12 / 10, 4 / 3, 3 / 2, 16 / 9, 5 / 4, 2)


def is_jxl(data: bytes) -> bool:
    return data.startswith((_CODESTREAM_START, _CONTAINER_START))


def pixel_count(data: bytes) -> int:
    """From the header, since the decoder has no limit of its own."""
    if data.startswith(_CONTAINER_START):
        parts = (box[4 * (kind == b"jxlp") :][:16] for kind, box in read_boxes(data) if kind in (b"jxlc", b"jxlp"))
        data = b"".join(parts)
    bits = int.from_bytes(data[2:16], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, taken = divmod(bits, 1 << count)
        return taken

    def side() -> int:
        return 8 * (take(5) + 1) if in_eights else take(_SIDE_BITS[take(2)]) + 1

    in_eights = take(1)
    height, ratio = side(), _RATIOS[take(3)]
    return height * (int(height * ratio) if ratio else side())


def load(data: bytes) -> Image.Image:
    """The first frame, upright: the codestream's orientation overrides EXIF's."""
    import imagecodecs

    values = imagecodecs.jpegxl_decode(data, index=0, numthreads=1)
    if values.dtype == np.uint16:
        values >>= 8
    elif values.dtype != np.uint8:
        values = np.nan_to_num(values, copy=False).clip(0, 1, out=values) * 255
    return Image.fromarray(values.astype(np.uint8, copy=False))


def metadata_boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The `Exif` and `xml ` boxes, which encoders compress by default."""
    import imagecodecs

    for kind, box in read_boxes(data if data.startswith(_CONTAINER_START) else b""):
        if kind in (b"Exif", b"xml "):
            yield kind, bytes(box)
        elif kind == b"brob" and bytes(box[:4]) in (b"Exif", b"xml "):
            with suppress(imagecodecs.BrotliError):
                yield bytes(box[:4]), bytes(imagecodecs.brotli_decode(bytes(box[4:]), out=MAX_SIDECAR_BYTES))

"""Bytes to upright RGB pixels, decoded no larger than the caller needs."""

import io
import math
import threading
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from geotag.errors import InputError
from geotag.limits import MAX_DECODED_PIXELS, MAX_PHOTO_BYTES, MAX_PIXELS
from geotag.photos import jxl, raw
from geotag.photos.embedded import read_metadata
from geotag.photos.metadata import Metadata

pillow_heif.register_heif_opener()
# Pillow's own limit is below a 200 MP phone photo. Ours is checked before any pixel is decoded.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")

# Pillow can open many more, some through outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "AVIF", "HEIF", "BMP")
_FORMAT_NAMES = {"MPO": "JPEG", "HEIF": "HEIC"}
_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_MAX_MISSING = 0.25
# Above this, one photo is decoded at a time, so that memory does not grow with the number of threads.
_LARGE_PIXELS = 30_000_000
large_photo_turn = threading.Lock()
_Turn = AbstractContextManager[object]


@dataclass(frozen=True)
class Photo:
    pixels: Image.Image
    format: str
    width: int
    height: int
    metadata: Metadata


Decoder = Callable[[bytes, int], Photo]


def read_file(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError("unreadable", f"{path} is not a regular file")
        check_size(path.stat().st_size)
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        raise InputError("not_found", f"{path} does not exist") from None
    except (OSError, ValueError) as error:
        raise InputError("unreadable", f"{path} cannot be read: {error}") from None


def check_size(size: int) -> None:
    if size > MAX_PHOTO_BYTES:
        raise InputError("too_many_bytes", f"the photo is larger than the limit of {MAX_PHOTO_BYTES // 2**20} MiB")


def decode(data: bytes, area: int, turn: _Turn = large_photo_turn) -> Photo:
    """Decode to at least `area` pixels where the photo has them. `width` and `height` stay the original's."""
    check_size(len(data))
    if not data:
        raise InputError("not_a_photo", "the photo is empty")
    try:
        return _decode(data, area, turn)
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise _too_many_pixels(MAX_PIXELS) from None
    except MemoryError:
        raise InputError("too_many_pixels", "the photo does not fit in memory") from None
    except Exception as error:  # codecs report damage with almost every exception type
        raise InputError("damaged_photo", f"the photo cannot be decoded: {error}") from None


def _decode(data: bytes, area: int, turn: _Turn) -> Photo:
    if jxl.is_jxl(data):
        return _decode_jxl(data, area, turn)
    cut_short = data.startswith(_JPEG_START) and not data.endswith(_JPEG_END)
    try:
        image = Image.open(io.BytesIO(data + _JPEG_END if cut_short else data), formats=_FORMATS)
    except UnidentifiedImageError:
        return _decode_raw(data, area, turn)
    if raw.is_raw(image, data):
        return _decode_raw(data, area, turn)

    width, height = image.size
    pixels = _load_reduced(image, area, turn)
    if cut_short and _grey_tail(pixels) > _MAX_MISSING:
        raise InputError("damaged_photo", "the JPEG is cut short: more than a quarter of it is missing")
    format = _FORMAT_NAMES.get(str(image.format), str(image.format))
    return _upright(Photo(pixels, format, width, height, read_metadata(data, image)), _orientation(image, data))


def _decode_jxl(data: bytes, area: int, turn: _Turn) -> Photo:
    if (count := jxl.pixel_count(data)) > MAX_DECODED_PIXELS:
        raise _too_many_pixels(MAX_DECODED_PIXELS)
    with turn if count > _LARGE_PIXELS else nullcontext():
        image = jxl.load(data)
        width, height = image.size
        pixels = _load_reduced(image, area, nullcontext())
    return Photo(pixels, "JXL", width, height, read_metadata(data, image))


def _decode_raw(data: bytes, area: int, turn: _Turn) -> Photo:
    with turn:
        developed = raw.develop(data, area)
    pixels = _load_reduced(developed.image, area, turn)
    return _upright(Photo(pixels, "RAW", *developed.size, developed.metadata), developed.orientation)


def _upright(photo: Photo, orientation: int) -> Photo:
    if orientation not in _TRANSPOSES:
        return photo
    width, height = (photo.height, photo.width) if orientation >= 5 else (photo.width, photo.height)
    return replace(photo, pixels=photo.pixels.transpose(_TRANSPOSES[orientation]), width=width, height=height)


def _load_reduced(image: Image.Image, area: int, turn: _Turn) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise _too_many_pixels(MAX_PIXELS)
    scale = math.sqrt(area / (image.width * image.height))
    image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
    decoded = image.width * image.height
    if decoded > MAX_DECODED_PIXELS:
        raise _too_many_pixels(MAX_DECODED_PIXELS)
    with turn if decoded > _LARGE_PIXELS else nullcontext():
        image.load()
        sampled = image
        if decoded > _LARGE_PIXELS:
            # Converting the whole picture would hold it in memory several times.
            step = math.sqrt(_LARGE_PIXELS / 4 / decoded)
            size = math.ceil(image.width * step), math.ceil(image.height * step)
            sampled = image.resize(size, Image.Resampling.NEAREST)
            image.im = Image.new(image.mode, (1, 1)).im  # frees the pixels within our turn, and keeps the metadata
    pixels = _to_rgb(sampled).reduce(max(1, int(math.sqrt(sampled.width * sampled.height / area) / 2)))
    pixels.info = {}
    return pixels


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        # Pillow would clip these at 255, and cameras often use only some of the 16 bits.
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(min=0)
        white = 2 ** math.ceil(math.log2(values.max() or 1))
        return Image.fromarray((values / white * 256).clip(max=255).astype(np.uint8)).convert("RGB")
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    return image.convert("RGB")


def _orientation(image: Image.Image, data: bytes) -> int:
    """The turn that the decoder has left for us to make."""
    if image.format == "HEIF":
        # libheif has applied the container's rotation, which overrides the EXIF tag.
        start = data.find(b"ipco")
        properties = data[start : start + int.from_bytes(data[start - 4 : start])]
        return 1 if b"irot" in properties or b"imir" in properties else image.info.get("original_orientation") or 1
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # a broken tag does not spoil the picture
        return 1


def _grey_tail(pixels: Image.Image) -> float:
    """The share of rows, at the bottom, that libjpeg filled in for want of data."""
    rows_with_data = np.flatnonzero((np.asarray(pixels) != 128).any(axis=(1, 2)))
    return 1 - int(rows_with_data.max(initial=-1) + 1) / pixels.height


def _too_many_pixels(limit: int) -> InputError:
    return InputError("too_many_pixels", f"the photo has more than the limit of {limit} pixels")

"""Camera RAW: the embedded preview where it is large enough, else a quick development by LibRaw."""

import io
from dataclasses import dataclass

from PIL import ExifTags, Image

from geotag.errors import InputError
from geotag.limits import MAX_DECODED_PIXELS
from geotag.photos.embedded import read_metadata
from geotag.photos.metadata import Metadata

_ORIENTATION_OF_FLIP = {3: 3, 5: 8, 6: 6}


@dataclass(frozen=True)
class Developed:
    image: Image.Image
    size: tuple[int, int]
    orientation: int
    metadata: Metadata


def is_raw(image: Image.Image, data: bytes) -> bool:
    """Most RAW files are TIFFs whose first picture is only a thumbnail."""
    if image.format != "TIFF":
        return False
    tags = image.getexif()
    from_camera = ExifTags.Base.SubIFDs in tags and ExifTags.Base.Make in tags
    return ExifTags.Base.DNGVersion in tags or from_camera or data[8:10] == b"CR"


def develop(data: bytes, area: int) -> Developed:
    import rawpy  # slow to load, and rarely needed

    try:
        file = rawpy.imread(io.BytesIO(data))
    except rawpy.LibRawError:
        known = "JPEG, HEIC, AVIF, JPEG XL, WebP, PNG, TIFF, GIF, BMP or camera RAW"
        raise InputError("not_a_photo", f"the content is not a readable {known} file") from None
    with file:
        sizes = file.sizes
        if sizes.raw_width * sizes.raw_height > MAX_DECODED_PIXELS:
            raise InputError("too_many_pixels", f"the photo has more than the limit of {MAX_DECODED_PIXELS} pixels")
        try:
            thumb = file.extract_thumb()
            is_jpeg = thumb.format == rawpy.ThumbFormat.JPEG
            image = Image.open(io.BytesIO(thumb.data), formats=["JPEG"]) if is_jpeg else Image.fromarray(thumb.data)
        except (rawpy.LibRawError, OSError):
            image = Image.new("RGB", (1, 1))
        metadata = read_metadata(data, image)
        if image.width * image.height < area:
            image = Image.fromarray(file.postprocess(half_size=True, use_camera_wb=True, user_flip=0))
    size = (sizes.crop_width or sizes.width, sizes.crop_height or sizes.height)
    return Developed(image, size, _ORIENTATION_OF_FLIP.get(sizes.flip, 1), metadata)

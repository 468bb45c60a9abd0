import csv
import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from geotag.errors import InputError
from geotag.geo import Position
from geotag.photos.decoding import decode, read_file
from geotag_workers.demo.scenes import Scene
from tests.support.commands import geotag_json
from tests.support.pictures import encode, gps_exif, view
from tests.support.shared_data import UPLOADS, needs_uploads

UPRIGHT = Scene(0).view(0)
WHOLE = 10**6


def differs_by(image, other):
    return np.abs(np.asarray(image, float) - np.asarray(other, float)).mean()


def error_code(data):
    with pytest.raises(InputError) as caught:
        decode(data, WHOLE)
    return caught.value.code


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright_exactly_once(format, orientation):
    undo = UPRIGHT.copy()
    undo.getexif()[ExifTags.Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    photo = decode(encode(ImageOps.exif_transpose(undo), format, exif=exif.tobytes()), WHOLE)
    assert (photo.width, photo.height) == UPRIGHT.size
    assert differs_by(photo.pixels, UPRIGHT) < 8


def test_a_large_jpeg_is_decoded_small_and_keeps_its_size():
    photo = decode(encode(UPRIGHT.resize((4000, 3000))), 50_000)
    assert (photo.width, photo.height, photo.pixels.size) == (4000, 3000, (500, 375))


def test_a_huge_png_is_sampled_and_keeps_its_position():
    photo = decode(encode(Image.new("L", (7000, 5000), 90), "PNG", exif=gps_exif(1, 2)), 50_000)
    assert (photo.width, photo.pixels.getpixel((5, 5)), photo.metadata.position) == (7000, (90, 90, 90), Position(1, 2))


def test_sixteen_bit_grey_keeps_its_shades():
    grey = UPRIGHT.convert("L")
    deep = Image.fromarray(np.asarray(grey, np.uint16) * 257)
    assert differs_by(decode(encode(deep, "PNG"), WHOLE).pixels, grey.convert("RGB")) < 1


def test_transparency_becomes_white_and_frame_0_is_the_picture():
    assert decode(encode(Image.new("RGBA", (9, 9)), "PNG"), WHOLE).pixels.getpixel((0, 0)) == (255, 255, 255)
    animated = encode(Image.new("RGB", (9, 9), "red"), "GIF", save_all=True, append_images=[Image.new("RGB", (9, 9))])
    assert decode(animated, WHOLE).pixels.getpixel((0, 0)) == (255, 0, 0)


def test_a_jpeg_may_lack_its_end_but_not_most_of_itself():
    assert differs_by(decode(view()[:-300], WHOLE).pixels, Image.open(io.BytesIO(view()))) < 5
    assert error_code(view()[: len(view()) // 3]) == "damaged_photo"


@pytest.mark.parametrize("side", [15_000, 17_000, 100_000])
def test_a_claim_of_too_many_pixels_is_refused_by_name(side):
    png = encode(Image.new("L", (8, 8)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    assert error_code(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]) == "too_many_pixels"


def test_too_large_a_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(InputError, match="limit"):
        read_file(tmp_path / "huge.jpg")


@pytest.mark.parametrize("data", [b"", b"hello", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n"])
def test_what_is_no_photo_says_so(data):
    assert error_code(data) == "not_a_photo"


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "AVIF", "HEIF"])
def test_damaged_files_decode_or_raise_our_error(format):
    random, refused = np.random.default_rng(0), 0
    original = np.frombuffer(encode(UPRIGHT.resize((64, 48)), format, exif=gps_exif(5, 6).tobytes()), np.uint8)
    for _ in range(60):
        data = original[: random.choice([len(original), random.integers(20, len(original))])].copy()
        data[random.integers(0, len(data), 3) % random.choice([400, len(data)])] = random.integers(0, 256, 3)
        try:
            assert decode(data.tobytes(), 4096).pixels.mode == "RGB"
        except InputError:
            refused += 1
    assert refused


@needs_uploads
def test_inspect_agrees_with_the_expected_reading_of_real_uploads():
    with (UPLOADS / "expected.csv").open(encoding="utf-8") as file:
        expected = list(csv.DictReader(file))
    found = geotag_json("inspect", *(row["file"] for row in expected), cwd=UPLOADS)
    assert len(found) == 52
    for row, got in zip(expected, found, strict=True):
        position = [float(row[name]) if row[name] else None for name in ("lat", "lon")]
        assert [got["width"], got["height"]] == [int(row["upright_width"]), int(row["upright_height"])], row["file"]
        assert [got["lat"], got["lon"]] == pytest.approx(position, abs=1e-5), row["file"]
        assert "|".join(got["tags"]) == row["keywords"], row["file"]

"""Metadata is found wherever a container keeps it."""

from datetime import datetime

import imagecodecs
import numpy as np
import pytest
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo

from geotag.errors import InputError
from geotag.geo import Position
from geotag.photos.decoding import decode
from geotag.photos.embedded import read_metadata
from geotag.photos.jxl import pixel_count
from geotag.photos.metadata import Metadata
from tests.support.deployments import tool
from tests.support.documents import xmp
from tests.support.pictures import box, cr3_container, encode, gps_exif, iptc, jxl

PICTURE = Image.new("RGB", (24, 16), "red")
PLACE = Position(-22.5, -43.25)
EXIF = gps_exif(PLACE.lat, PLACE.lon).tobytes()
TIFF = EXIF.removeprefix(b"Exif\0\0")
PACKET = xmp({"GPSLatitude": "22,30S", "GPSLongitude": "43,15W"})
XMP_LABEL = b"http://ns.adobe.com/xap/1.0/\0"


def metadata(data):
    return decode(data, 64).metadata


def png(**texts):
    info = PngInfo()
    for key, text in texts.items():
        info.add_text(key, text, zip=True)
    return encode(PICTURE, "PNG", pnginfo=info)


def png_with_profile(kind, block):
    return png(**{f"Raw profile type {kind}": f"\n{kind}\n{len(block):8}\n" + block.hex("\n", 36) + "\n"})


def jpeg_with(marker, *segments):
    added = b"".join(bytes([0xFF, marker]) + (len(each) + 2).to_bytes(2) + each for each in segments)
    return b"\xff\xd8" + added + encode(PICTURE)[2:]


def photoshop(block):
    return b"8BIM\4\4\0\0" + len(block).to_bytes(4) + block


def test_what_exiftool_writes_into_each_format_is_read(tmp_path):
    names = {"jpg": "JPEG", "png": "PNG", "webp": "WEBP", "tif": "TIFF", "avif": "AVIF", "heic": "HEIF", "gif": "GIF"}
    for suffix, data in (
        {suffix: encode(PICTURE, name) for suffix, name in names.items()} | {"jxl": jxl(PICTURE)}
    ).items():
        (tmp_path / f"a.{suffix}").write_bytes(data)
    tags = ["-Make=NIKON CORPORATION", "-Model=NIKON D5", "-SerialNumber=77", "-Title=Tür", "-Subject=滝"]
    tags += ["-SubSecDateTimeOriginal=2020:01:02 03:04:05+02:00", "-GPSLatitude*=-22.5", "-GPSLongitude*=-43.25"]
    tool("exiftool", "-overwrite_original", "-XMP:DateTimeOriginal=2020:01:02 03:04:05+02:00", *tags, tmp_path)
    expected = Metadata(PLACE, ("滝",), datetime.fromisoformat("2020-01-02T03:04:05+02:00"), "NIKON D5 77", "Tür")
    found = {path.suffix: metadata(path.read_bytes()) for path in tmp_path.iterdir()}
    assert found == dict.fromkeys(found, expected)


@pytest.mark.parametrize(
    "data",
    [
        png_with_profile("APP1", EXIF),
        png_with_profile("exif", EXIF),
        png_with_profile("exif", TIFF),
        png_with_profile("xmp", PACKET),
        png_with_profile("APP1", XMP_LABEL + PACKET),
        png(
            **{
                "exif:GPSLatitude": "22/1, 30/1, 0/1",
                "exif:GPSLatitudeRef": "S",
                "exif:GPSLongitude": "43/1,15/1,0/1",
                "exif:GPSLongitudeRef": "W",
            }
        ),
        jxl(PICTURE, box(b"Exif", bytes(4) + TIFF)),
        jxl(PICTURE, box(b"Exif", TIFF)),
        jxl(PICTURE, box(b"Exif", b"\0\0\0\6" + EXIF)),
        jxl(PICTURE, box(b"brob", b"Exif" + imagecodecs.brotli_encode(bytes(4) + TIFF))),
        jxl(PICTURE, box(b"brob", b"xml " + imagecodecs.brotli_encode(PACKET))),
        bytes(imagecodecs.jpegxl_encode_jpeg(encode(PICTURE, exif=EXIF))),
        jpeg_with(0xE1, XMP_LABEL + PACKET, XMP_LABEL + xmp({})),
        jpeg_with(
            0xE1, *(b"http://ns.adobe.com/xmp/extension/\0" + bytes(40) + part for part in (PACKET[:99], PACKET[99:]))
        ),
    ],
    ids=lambda data: data[1:8].decode("ascii", "ignore").strip("\0\r\n\x1a\x0c")[:3] or "JPEG",
)
def test_a_position_in_a_containers_own_place(data):
    assert metadata(data).position == PLACE


def little_endian_tiff():
    exif = gps_exif(PLACE.lat, PLACE.lon)
    exif.endian = "<"
    return exif.tobytes()[6:]


@pytest.mark.parametrize(
    "data",
    [
        *(magic + little_endian_tiff()[4:] for magic in (b"IIRO", b"IIRS", b"IIU\0")),
        b"MMOR" + TIFF[4:],
        b"\0MRM\0\0\0\0\0TTW" + len(TIFF).to_bytes(4) + TIFF,
        b"FUJIFILMCCD-RAW".ljust(84) + (92).to_bytes(4) + (9999).to_bytes(4) + encode(PICTURE, exif=EXIF),
        cr3_container({}, {}, {}, PACKET),
    ],
    ids=["ORF", "ORF S", "RW2", "ORF big-endian", "MRW", "RAF", "CR3 XMP"],
)
def test_a_raw_makers_header(data):
    assert read_metadata(data, PICTURE).position == PLACE


def test_cr3_has_a_box_for_each_directory():
    tags, gps = ExifTags.Base, gps_exif(PLACE.lat, PLACE.lon)[ExifTags.IFD.GPSInfo]
    data = cr3_container(
        {tags.Make: "Canon", tags.Model: "Canon R5"}, {tags.DateTimeOriginal: "2020:01:02 03:04:05"}, gps, b""
    )
    assert read_metadata(data, PICTURE) == Metadata(PLACE, (), datetime(2020, 1, 2, 3, 4, 5), "Canon R5")


@pytest.mark.parametrize(
    ("encoding", "declaration"), [("cp1252", []), ("utf-8", []), ("utf-8", [((1, 90), b"\x1b%G")])]
)
def test_iptc_in_either_encoding_and_in_every_container(encoding, declaration):
    words = ("Kölner Dom", "Sacré-Cœur")
    when = [((2, 55), b"20200102"), ((2, 60), b"030405+0100"), ((2, 5), "Tür".encode(encoding))]
    block = iptc(*declaration, *when, *(((2, 25), word.encode(encoding)) for word in words))
    for data in (
        jpeg_with(0xED, b"Photoshop 3.0\0" + photoshop(block) + bytes(len(block) % 2)),
        png_with_profile("iptc", block),
        png_with_profile("8bim", photoshop(block)),
        encode(PICTURE, "TIFF", tiffinfo={ExifTags.Base.IPTCNAA: block}),
    ):
        assert metadata(data) == Metadata(None, words, datetime.fromisoformat("2020-01-02T03:04:05+01:00"), None, "Tür")


@pytest.mark.parametrize("size", [(24, 16), (8, 8), (33, 700), (9000, 3), (160, 90)])
@pytest.mark.parametrize("in_container", [False, True])
def test_jpeg_xl_is_decoded_and_its_size_is_known_beforehand(size, in_container):
    data = imagecodecs.jpegxl_encode(np.asarray(PICTURE.resize(size)), usecontainer=in_container, effort=1)
    photo = decode(bytes(data), 10**6)
    assert (photo.format, (photo.width, photo.height), photo.pixels.getpixel((0, 0))) == ("JXL", size, (255, 0, 0))
    assert pixel_count(bytes(data)) == size[0] * size[1]


@pytest.mark.parametrize("values", [np.full((8, 8, 3), 0x8000, np.uint16), np.full((8, 8), 0.502, np.float32)])
def test_deep_jpeg_xl_keeps_its_shades(values):
    assert decode(bytes(imagecodecs.jpegxl_encode(values)), 64).pixels.getpixel((0, 0)) == (128, 128, 128)


def test_jpeg_xl_is_turned_upright_once():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo = decode(bytes(imagecodecs.jpegxl_encode_jpeg(encode(PICTURE, exif=exif))), 10**6)
    assert (photo.width, photo.height) == photo.pixels.size == (16, 24)


def test_a_jpeg_xl_that_claims_too_many_pixels_is_not_decoded():
    header = (3 << 1 | 99_999 << 3 | 1 << 33).to_bytes(8, "little")  # 100,000 rows, and square
    with pytest.raises(InputError, match="more than the limit"):
        decode(b"\xff\x0a" + header, 64)

"""Photos and messages that tests make for themselves."""

import base64
import io
from functools import cache

import imagecodecs
import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from geotag_workers.demo.scenes import Scene

UNINDEXED_SCENE = 7


def encode(image, format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


@cache
def view(scene=0, standpoint=100):
    """A JPEG of a demo scene. Standpoints from 8 on are not in the scenes' index."""
    return encode(Scene(scene).view(standpoint), quality=90)


def gps_exif(lat, lon, **tags):
    exif = Image.Exif()
    gps = {"GPSLatitude": (abs(lat), 0, 0), "GPSLatitudeRef": "NS"[lat < 0]}
    gps |= {"GPSLongitude": (abs(lon), 0, 0), "GPSLongitudeRef": "EW"[lon < 0]}
    exif[ExifTags.IFD.GPSInfo] = {
        ExifTags.GPS[name]: value for name, value in (gps | tags).items() if value is not None
    }
    return exif


def box(kind, content):
    return (len(content) + 8).to_bytes(4) + kind + content


def jxl(image, *boxes):
    codestream = imagecodecs.jpegxl_encode(np.asarray(image), usecontainer=False, effort=1)
    return b"".join([box(b"JXL ", b"\r\n\x87\n"), box(b"ftyp", b"jxl \0\0\0\0jxl "), *boxes, box(b"jxlc", codestream)])


def cr3_container(main, exif, gps, packet):
    """Canon's boxes, without a picture."""
    tiffs = []
    for kind, tags in {b"CMT1": main, b"CMT2": exif, b"CMT4": gps}.items():
        directory = ImageFileDirectory_v2(group=ExifTags.IFD.GPSInfo if tags is gps else None)
        directory.update(tags)
        tiffs.append(box(kind, b"II*\0\x08\0\0\0" + directory.tobytes(8)))
    canon = box(b"uuid", bytes.fromhex("85c0b687820f11e08111f4ce462b6a48") + b"".join(tiffs))
    xmp = box(b"uuid", bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + packet)
    return box(b"ftyp", b"crx \0\0\0\1crx isom") + box(b"moov", canon) + xmp


def iptc(*datasets):
    return b"".join(bytes([0x1C, *number]) + len(content).to_bytes(2) + content for number, content in datasets)


def inline(photo, **fields):
    return {"image_base64": base64.b64encode(photo).decode(), **fields}


def labeled(id, scene, standpoint, **fields):
    lat, lon = Scene(scene).position
    return inline(view(scene, standpoint), id=id, lat=lat, lon=lon, **fields)

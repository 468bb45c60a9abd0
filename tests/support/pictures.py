"""Photos and messages that tests make for themselves."""

import base64
import io
from functools import cache

from PIL import ExifTags, Image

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


def inline(photo, **fields):
    return {"image_base64": base64.b64encode(photo).decode(), **fields}


def labeled(id, scene, standpoint, **fields):
    lat, lon = Scene(scene).position
    return inline(view(scene, standpoint), id=id, lat=lat, lon=lon, **fields)

"""Reading XMP as programs write it, which is often not as its standard says."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from geotag.errors import InputError
from geotag.photos.metadata import Metadata, from_fields, stated_position

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "drone-dji": "http://www.dji.com/drone-dji/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "geotag": "urn:geotag:estimate:1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
}
_PREFIXES = {uri.rstrip("/"): prefix for prefix, uri in NAMESPACES.items()}
_GPS_FIELDS = ("GPSLatitude", "GPSLatitudeRef", "GPSLongitude", "GPSLongitudeRef", "GPSStatus")
# The properties that may hold each field, the most trusted first.
_FIELDS = {
    **{name: [f"exif:{name}"] for name in _GPS_FIELDS},
    "GPSHPositioningError": ["exif:GPSHPositioningError", "exifEX:GPSHPositioningError"],
    "GPSProcessingMethod": ["geotag:Estimate", "exif:GPSProcessingMethod"],
    "GPSDateTime": ["exif:GPSTimeStamp", "exif:GPSDateTime"],
    "DateTimeOriginal": ["exif:DateTimeOriginal"],
    "DateCreated": ["photoshop:DateCreated"],
    "CreateDate": ["xmp:CreateDate", "exif:DateTimeDigitized"],
    "Make": ["tiff:Make"],
    "Model": ["tiff:Model"],
    "SerialNumber": ["exifEX:BodySerialNumber", "aux:SerialNumber"],
    "Title": ["dc:title", "photoshop:Headline"],
}
# Where else the camera's position may stand. Drones have fields of their own, one of them misspelt by DJI.
_OTHER_POSITIONS = (
    ("drone-dji:GpsLatitude", "drone-dji:GpsLongitude"),
    ("drone-dji:GpsLatitude", "drone-dji:GpsLongtitude"),
    ("drone-dji:Latitude", "drone-dji:Longitude"),
    ("drone:GpsLatitude", "drone:GpsLongitude"),
    ("drone:GpsLatitude", "drone:GpsLongtitude"),
    ("drone-skydio:Latitude", "drone-skydio:Longitude"),
    ("Iptc4xmpExt:LocationCreated/exif:GPSLatitude", "Iptc4xmpExt:LocationCreated/exif:GPSLongitude"),
)
# These leave a packet whole.
_HARMLESS_ERRORS = ("NS_ERR_", "WAR_", "ERR_ATTRIBUTE_REDEFINED")


@dataclass(frozen=True)
class Xmp:
    properties: dict[str, list[str]]
    """The values under each `prefix:name`. A structure's members are `prefix:name/prefix:member`."""
    damage: str | None
    """The first fault that may have cost a property."""

    def get(self, *names: str) -> str:
        return next((text for name in names for text in self.properties.get(name, ()) if text), "")

    @property
    def fields(self) -> dict[str, str]:
        return {field: self.get(*names) for field, names in _FIELDS.items()}

    @property
    def keywords(self) -> list[str]:
        """Immich writes only paths, such as `Places/Paris`."""
        paths = self.properties.get("digiKam:TagsList") or self.properties.get("lr:hierarchicalSubject", [])
        return list(filter(None, self.properties.get("dc:subject", ()))) or [
            re.split("[/|]", path)[-1] for path in paths
        ]

    @property
    def metadata(self) -> Metadata:
        fields = self.fields
        found = from_fields(fields, self.keywords)
        pairs = [names for names in _OTHER_POSITIONS if names[0] in self.properties and not found.position]
        others = (stated_position({"GPSLatitude": self.get(lat), "GPSLongitude": self.get(lon)}) for lat, lon in pairs)
        return replace(found, position=next(filter(None, others), found.position))


def parse_xmp(packet: bytes) -> Xmp:
    from lxml import etree  # slow to load, and many photos have no XMP

    parser = etree.XMLParser(recover=True, resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        # Writers pad a packet with zero bytes. In UTF-16, those are part of its text.
        root = etree.fromstring(packet if b"\0" in packet[:4] else packet.rstrip(b"\0").strip(), parser)
    except etree.XMLSyntaxError:
        root = None
    errors = parser.error_log
    damage = next((f"line {e.line}: {e.message}" for e in errors if not e.type_name.startswith(_HARMLESS_ERRORS)), None)
    if root is None or root.getroottree().docinfo.internalDTD is not None:
        raise InputError("bad_sidecar", f"the XMP cannot be read: {damage or 'it is empty, or has a DOCTYPE'}")
    properties = defaultdict(list)
    for name, text in _properties(next((each for each in root.iter() if _name(each.tag, each) == "rdf:RDF"), root), ""):
        properties[name].append(text)
    return Xmp(dict(properties), damage)


def _properties(element: "Element", path: str) -> Iterator[tuple[str, str]]:
    """XMP writes a property as an attribute or as an element. RDF's own elements only group them."""
    for key, text in element.items():
        if not (name := _name(key, element)).startswith(("rdf:", "xml:", "x:")) and ":" in name:
            yield f"{path}/{name}".lstrip("/"), str(text).strip()
    if path and not len(element):
        yield path, (element.text or "").strip()
    # Of a text's translations, the default comes first.
    for child in sorted(element, key=lambda child: "x-default" not in child.values()):
        name = _name(child.tag, child)
        yield from _properties(child, path if name.startswith("rdf:") else f"{path}/{name}".lstrip("/"))


def _name(tag: object, element: "Element") -> str:
    """With its namespace's usual prefix. A prefix that was never declared is taken to be the usual one."""
    uri, _, name = str(tag).removeprefix("{").rpartition("}")
    if not uri:
        return name
    prefix = _PREFIXES.get(uri.rstrip("/")) or next((key for key, each in element.nsmap.items() if each == uri), "xml")
    return f"{prefix}:{name}"

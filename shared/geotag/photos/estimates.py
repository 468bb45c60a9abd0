"""Our estimates as XMP sidecars, which photo managers read. No photo is changed, and no one else's field."""

import os
import re
from pathlib import Path

from geotag.errors import InputError
from geotag.files import write_atomically
from geotag.photos.decoding import read_file
from geotag.photos.metadata import estimate_mark, parse_xmp
from geotag.photos.sidecars import xmp_paths
from geotag.results import Location

_END = b"</rdf:RDF>"
_EMPTY = b"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
</rdf:RDF>
</x:xmpmeta>
"""
_OURS = re.compile(rb"<!-- geotag -->\n<rdf:Description (?:(?!<rdf:|<!--).)*</rdf:Description>\n", re.DOTALL)


def write_estimate(photo: Path, estimate: Location | None) -> bool:
    """Put the estimate in place of an earlier one; None withdraws that. False where another program's position stays.

    A sidecar `X.xmp` may serve two photos. It is copied to `X.jpg.xmp`, which would otherwise hide its other fields.
    """
    paths = xmp_paths(photo)
    source = next(filter(os.path.isfile, paths), None)
    path = source if source and source in paths[:2] else paths[0]
    before = read_file(source) if source else _EMPTY
    if parse_xmp(before).position:
        return estimate is None
    after = _OURS.sub(b"", before)
    if estimate:
        head, end, tail = after.rpartition(_END)
        if not end or b"GPSLatitude" in after:
            return False
        after = head + _description(estimate) + end + tail
    try:
        if after == _EMPTY and source == path:
            path.unlink()
        elif after != before:
            write_atomically(path, after)
    except OSError as error:
        raise InputError("unwritable", f"{path} cannot be written: {error.strerror}") from None
    return True


def _description(estimate: Location) -> bytes:
    fields = {
        "GPSVersionID": "2.3.0.0",
        "GPSLatitude": _coordinate(estimate.lat, "NS"),
        "GPSLongitude": _coordinate(estimate.lon, "EW"),
        "GPSHPositioningError": f"{round(estimate.radius_m)}/1",
        "GPSProcessingMethod": estimate_mark(estimate.lat, estimate.lon),
    }
    lines = "".join(f" <exif:{name}>{value}</exif:{name}>\n" for name, value in fields.items())
    start = '<rdf:Description rdf:about="" xmlns:exif="http://ns.adobe.com/exif/1.0/">'
    return f"<!-- geotag -->\n{start}\n{lines}</rdf:Description>\n".encode()


def _coordinate(degrees: float, hemispheres: str) -> str:
    whole, millionths = divmod(round(abs(degrees) * 1e6), 10**6)
    return f"{whole},{millionths * 60 / 1e6:.5f}{hemispheres[degrees < 0]}"

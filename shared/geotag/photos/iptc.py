"""IPTC's keywords, title and time, bare or among Photoshop's resources."""

import re
from collections import defaultdict

from geotag.photos.metadata import Metadata, from_fields

_PHOTOSHOP_RESOURCE = re.compile(rb"8BIM\x04\x04(.)", re.DOTALL)
_DATASET_START = 0x1C
_CHARACTER_SET, _TITLE, _KEYWORDS, _DATE, _TIME = (1, 90), (2, 5), (2, 25), (2, 55), (2, 60)
_UTF_8 = b"\x1b%G"


def parse_iptc(block: bytes) -> Metadata:
    at = 0
    if not block.startswith(bytes([_DATASET_START])) and (resource := _PHOTOSHOP_RESOURCE.search(block)):
        at = resource.end() + (resource[1][0] | 1) + 4  # its name, padded, and its size
    datasets = defaultdict(list)
    while len(header := block[at : at + 5]) == 5 and header[0] == _DATASET_START:
        at, size = at + 5, int.from_bytes(header[3:])
        if size & 0x8000:  # the size of the size
            at, size = at + (size & 0x7FFF), int.from_bytes(block[at : at + (size & 0x7FFF)])
        datasets[header[1], header[2]].append(block[at : at + size])
        at += size
    declares_utf_8 = _UTF_8 in datasets[_CHARACTER_SET]
    title, date, time = (_text(b"".join(datasets[name][:1]), declares_utf_8) for name in (_TITLE, _DATE, _TIME))
    keywords = [_text(word, declares_utf_8) for word in datasets[_KEYWORDS]]
    return from_fields({"Title": title, "DateCreated": f"{date}T{time}"}, keywords)


def _text(content: bytes, declares_utf_8: bool) -> str:
    """The Metadata Working Group's rule: undeclared text is UTF-8 where it is valid as such, else Windows-1252."""
    text = content.decode(errors="replace")
    return text if declares_utf_8 or text.encode() == content else content.decode("cp1252", "replace")

"""Changing some properties of an XMP packet, and leaving every other byte as its writer left it."""

import re
from collections.abc import Mapping
from xml.sax.saxutils import escape

from geotag.errors import InputError
from geotag.photos.xmp import NAMESPACES, parse_xmp

EMPTY_PACKET = b"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
</rdf:RDF>
</x:xmpmeta>
"""
_END = b"</rdf:RDF>"
_OUR_COMMENT = "<!-- geotag -->\n"
_OUR_EMPTY_DESCRIPTION = re.compile(rb"<!-- geotag -->\s*<rdf:Description[^<>]*>\s*</rdf:Description>(?:\r?\n)?")
_NOT_IN_XML = re.compile("[\0-\x1f\ud800-\udfff\ufffe\uffff]")
_TAG = re.compile(rb"""<!--.*?-->|<!\[CDATA\[.*?]]>|<(/?)([\w:.-]+)((?:"[^"]*"|'[^']*'|[^<>"'])*)>""", re.DOTALL)
_ATTRIBUTE = re.compile(rb"""\s+([\w:.-]+)\s*=\s*("[^"]*"|'[^']*')""")


def edit_xmp(packet: bytes, changes: Mapping[str, str | None]) -> bytes:
    """Set each `prefix:name`, or remove it for None. Each then appears at most once, as Exiv2 demands."""
    added = {name: _NOT_IN_XML.sub(" ", text).strip() for name, text in changes.items() if text}
    names = {spelling.encode() for name in changes for spelling in _spellings(packet, name)}
    edited = _OUR_EMPTY_DESCRIPTION.sub(b"", _without(packet, names))
    head, end, tail = edited.rpartition(_END)
    edited = head + _description(added, packet) + end + tail if added and end else edited
    # The parser, which knows XML better than these patterns, must see just the change that was meant.
    kept = {name: values for name, values in parse_xmp(packet).properties.items() if name not in changes}
    after = parse_xmp(edited)
    if after.damage or after.properties != kept | {name: [text] for name, text in added.items()}:
        raise InputError("unwritable", "its XMP sidecar is damaged, or in a form that cannot be changed safely")
    return edited


def _prefixes(packet: bytes, usual: str) -> list[str]:
    """The packet's own prefixes for a namespace, then the usual one."""
    declaration = rb"""xmlns:([\w.-]+)\s*=\s*["']%s["']""" % re.escape(NAMESPACES[usual].encode())
    return [*(prefix.decode() for prefix in re.findall(declaration, packet)), usual]


def _spellings(packet: bytes, name: str) -> list[str]:
    usual, _, local = name.partition(":")
    return [f"{prefix}:{local}" for prefix in _prefixes(packet, usual)]


def _without(packet: bytes, names: set[bytes]) -> bytes:
    """Removes these properties of the photo, but not a structure's members of the same name."""
    cuts, depth, start = [], 0, None
    for tag in _TAG.finditer(packet):
        closes, name, rest = tag.groups()
        if name is None or not (depth or name == b"rdf:RDF"):
            continue
        if not closes:
            depth += 1  # 1: rdf:RDF; 2: a description; 3: a property
            if depth == 2:
                cuts += [each.span() for each in _ATTRIBUTE.finditer(packet, *tag.span(3)) if each[1] in names]
            elif depth == 3 and name in names:
                start = len(packet[: tag.start()].rstrip())
        if closes or rest.endswith(b"/"):
            if depth == 3 and start is not None:
                cuts.append((start, tag.end()))
                start = None
            depth -= 1
    for start, end in reversed(cuts):
        packet = packet[:start] + packet[end:]
    return packet


def _description(properties: Mapping[str, str], packet: bytes) -> bytes:
    # All descriptions of a packet must be about the same thing.
    about = re.search(rb"""rdf:about\s*=\s*("[^"]+"|'[^']+')""", packet)
    prefixes = sorted({name.partition(":")[0] for name in properties})
    namespaces = "".join(f' xmlns:{_prefixes(packet, prefix)[0]}="{NAMESPACES[prefix]}"' for prefix in prefixes)
    spelt = {_spellings(packet, name)[0]: text for name, text in properties.items()}
    lines = "".join(f" <{name}>{escape(text)}</{name}>\n" for name, text in spelt.items())
    # Character references suit whichever encoding the packet declares.
    body = f"{namespaces}>\n{lines}</rdf:Description>\n".encode("ascii", "xmlcharrefreplace")
    return f"{_OUR_COMMENT}<rdf:Description rdf:about=".encode() + (about[1] if about else b'""') + body

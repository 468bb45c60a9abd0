"""A photo's own metadata: finding EXIF, XMP and IPTC where each container keeps them."""

import io
from contextlib import suppress
from dataclasses import dataclass, field, replace

from PIL import ExifTags, Image

from geotag.errors import InputError
from geotag.photos import jxl
from geotag.photos.boxes import read_boxes
from geotag.photos.exif import Directory, exif_fields, read_directories, windows_keywords
from geotag.photos.iptc import parse_iptc
from geotag.photos.metadata import Metadata, from_fields, is_void
from geotag.photos.xmp import parse_xmp

_JPEG_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_JPEG_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
# After that label: the packet's digest, its length, and this part's offset.
_EXTENDED_XMP_HEADER = len(_JPEG_EXTENDED_XMP) + 32 + 4 + 4
_CR3_METADATA = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_CR3_XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_PHOTOSHOP_IPTC = 0x0404
# A packet without any of these is not worth parsing. The last two show UTF-16, which hides the others.
_XMP_WORDS = (b"Latitude", b"subject", b"Subject", b"TagsList", b"title", b"Headline", b"\0<", b"<\0")
_XMP_WORDS_ALSO_IN_EXIF = (b"Date", b"Model")


@dataclass
class _Blocks:
    exif: list[tuple[Directory, Directory, Directory]] = field(default_factory=list)
    xmp: list[bytes] = field(default_factory=list)
    iptc: list[bytes] = field(default_factory=list)
    text: dict[str, str] = field(default_factory=dict)

    def add_tiff(self, block: bytes) -> None:
        self.exif.append(directories := read_directories(block))
        main, tags = directories[0], ExifTags.Base
        self.xmp += _tag_bytes(main, tags.XMLPacket)
        self.iptc += _tag_bytes(main, tags.IPTCNAA) + _tag_bytes(main, tags.ImageResources)


def read_metadata(data: bytes, image: Image.Image) -> Metadata:
    """EXIF comes first, then XMP, then IPTC. `image` is the loaded picture, or a RAW file's preview."""
    blocks = _Blocks()
    _add_from_container(blocks, data)
    _add_from_image(blocks, image)
    exifs = [(exif_fields(*each), windows_keywords(each[0])) for each in blocks.exif if any(each)]
    parts = [from_fields(*each) for each in exifs]
    words = _XMP_WORDS + (() if parts and parts[0].taken and parts[0].camera else _XMP_WORDS_ALSO_IN_EXIF)
    for packet in (packet for packet in blocks.xmp if any(word in packet for word in words)):
        with suppress(InputError):
            parts.append(parse_xmp(packet).metadata)
    if blocks.text:
        parts.append(from_fields(blocks.text))
    found = parts[0] if parts else Metadata()
    for part in parts[1:]:
        found = found.completed_by(part)
    for iptc in map(parse_iptc, blocks.iptc):
        # IPTC's copy of a keyword has `?` for each letter that its encoding lacks.
        copies = {tag.encode("cp1252", "replace").decode("cp1252") for tag in found.tags}
        found = found.completed_by(replace(iptc, tags=tuple(tag for tag in iptc.tags if tag not in copies)))
    # Editors copy a void fix into XMP without its status.
    return replace(found, position=None) if any(is_void(fields) for fields, _ in exifs) else found


def _add_from_container(blocks: _Blocks, data: bytes) -> None:
    if data.startswith((b"II", b"MM")):
        blocks.add_tiff(data)
    elif data[4:12] == b"ftypcrx ":
        _add_from_cr3(blocks, data)
    elif data.startswith(b"\0MRM") and (start := data.find(b"\0TTW")) > 0:  # Minolta's RAW
        blocks.add_tiff(data[start + 8 :])
    elif data.startswith(b"FUJIFILM"):  # its metadata is in its preview
        start, size = int.from_bytes(data[84:88]), int.from_bytes(data[88:92])
        _add_from_preview(blocks, data[start : start + size])
    elif data.startswith(b"GIF") and (start := data.find(b"\x0bXMP DataXMP")) > 0:
        blocks.xmp.append(data[start + 12 : data.find(b"\x01\xff\xfe", start)])
    elif jxl.is_jxl(data):
        for kind, box in jxl.metadata_boxes(data):
            (blocks.add_tiff if kind == b"Exif" else blocks.xmp.append)(box)


def _add_from_cr3(blocks: _Blocks, data: bytes) -> None:
    """Canon keeps each of EXIF's directories as a TIFF structure of its own."""
    outer = list(read_boxes(data))
    inner = [each for kind, box in outer if kind == b"moov" for each in read_boxes(box)]
    by_uuid = {bytes(box[:16]): box[16:] for kind, box in outer + inner if kind == b"uuid"}
    canon = dict(read_boxes(by_uuid.get(_CR3_METADATA, b"")))
    main, exif, gps = (read_directories(bytes(canon.get(kind, b"")))[0] for kind in (b"CMT1", b"CMT2", b"CMT4"))
    blocks.exif.append((main, exif, gps))
    blocks.xmp.append(bytes(by_uuid.get(_CR3_XMP, b"")))


def _add_from_preview(blocks: _Blocks, jpeg: bytes) -> None:
    with suppress(Exception):  # Pillow fails on damage in many ways
        _add_from_image(blocks, Image.open(io.BytesIO(jpeg), formats=["JPEG"]))


def _add_from_image(blocks: _Blocks, image: Image.Image) -> None:
    if isinstance(exif := image.info.get("exif"), bytes):
        blocks.add_tiff(exif)
    if image.format in ("JPEG", "MPO"):
        _add_from_jpeg(blocks, image)
    elif image.format != "TIFF" and (xmp := image.info.get("xmp") or image.info.get("XML:com.adobe.xmp")):
        blocks.xmp.append(xmp.encode() if isinstance(xmp, str) else xmp)
    if image.format == "PNG":
        _add_from_png(blocks, {str(key): text for key, text in image.info.items() if isinstance(text, str)})


def _add_from_jpeg(blocks: _Blocks, image: Image.Image) -> None:
    """Pillow keeps one XMP packet, where a program may have added a second, or moved properties to an extension."""
    segments = [content for marker, content in getattr(image, "applist", ()) if marker == "APP1"]
    blocks.xmp += [each.removeprefix(_JPEG_XMP) for each in segments if each.startswith(_JPEG_XMP)]
    extension = b"".join(each[_EXTENDED_XMP_HEADER:] for each in segments if each.startswith(_JPEG_EXTENDED_XMP))
    # Most are megabytes of depth map.
    if b"GPSLatitude" in extension or b"dc:subject" in extension:
        blocks.xmp.append(extension)
    if iptc := image.info.get("photoshop", {}).get(_PHOTOSHOP_IPTC):
        blocks.iptc.append(iptc)


def _add_from_png(blocks: _Blocks, texts: dict[str, str]) -> None:
    """ImageMagick, GIMP and Exiv2 write a block as a "raw profile": its name, its length, and its bytes in hex."""
    for key, text in texts.items():
        if key.startswith("exif:") or key == "Title":
            blocks.text[key.removeprefix("exif:")] = text
        elif key.lower().startswith("raw profile type "):
            with suppress(ValueError):
                _add_profile(blocks, key.lower().split()[-1], bytes.fromhex("".join(text.split("\n", 3)[-1].split())))


def _add_profile(blocks: _Blocks, kind: str, block: bytes) -> None:
    if kind == "xmp" or block.startswith(_JPEG_XMP):
        blocks.xmp.append(block.removeprefix(_JPEG_XMP))
    elif kind in ("exif", "app1"):
        blocks.add_tiff(block)
    elif kind in ("iptc", "8bim", "app13"):
        blocks.iptc.append(block)


def _tag_bytes(directory: Directory, tag: int) -> list[bytes]:
    """As stored, since writers give these blocks all sorts of types."""
    stored: dict[int, bytes] = getattr(directory, "_tagdata", {})
    return [stored[tag]] if tag in stored else []

"""Our estimates as XMP sidecars, which photo managers read. No photo is changed, and no one else's field."""

import errno
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from geotag.cities import country_name
from geotag.errors import InputError
from geotag.files import write_atomically
from geotag.photos.decoding import decode, read_file
from geotag.photos.folders import RAW_SUFFIXES, namesakes
from geotag.photos.metadata import estimate_mark, is_estimate_mark, stated_position
from geotag.photos.receipts import has_receipt, set_receipt
from geotag.photos.sidecars import xmp_paths, xmp_sidecars
from geotag.photos.xmp import Xmp, parse_xmp
from geotag.photos.xmp_editing import EMPTY_PACKET, edit_xmp
from geotag.results import Location, Result

SidecarName = Literal["long", "short"]
Action = Literal["written", "withdrawn", "unchanged", "rejected", "theirs", "shared"]
Changes = dict[str, str | None]

_MARK, _OWNER = "geotag:Estimate", "geotag:PhotoExtension"
_COORDINATES = ("exif:GPSLatitude", "exif:GPSLongitude")
# What is left of an earlier position would misdescribe ours. It is set aside, as `geotag:EarlierNAME`, until ours goes.
_OF_A_POSITION = (
    *("exif:GPSProcessingMethod", "exif:GPSHPositioningError", "exif:GPSStatus"),
    *("exif:GPSLatitudeRef", "exif:GPSLongitudeRef"),
)
# Filled only where they are empty. Each value is repeated as `geotag:NAME`, which tells ours from the owner's.
_FILLED = (
    *("exif:GPSVersionID", "photoshop:City", "photoshop:Country"),
    *("Iptc4xmpCore:CountryCode", "Iptc4xmpCore:Location"),
)


@dataclass(frozen=True)
class Outcome:
    action: Action
    sidecar: Path


def write_estimate(
    photo: Path, result: Result, *, name: SidecarName = "long", dry_run: bool = False, force: bool = False
) -> Outcome:
    """Bring the photo's one sidecar in line with the result. `force` writes a pin that its owner has rejected."""
    sidecars = list(xmp_sidecars(photo)) or [(_new_sidecar(photo, name), b"", Xmp({}, None))]
    spare = sidecars.pop(0)[0] if len(sidecars) == 2 and _is_spare(photo, sidecars[0][2], sidecars[1][2]) else None
    path, packet, xmp = next((each for each in sidecars if _is_marked(each[2])), sidecars[0])
    # `X.xmp` has as many dots as `X.jpg`, however either is spelt.
    is_short = path.name.count(".") == photo.name.count(".")
    action, changes = _plan(photo, result, xmp, is_short, was_pinned=not spare and has_receipt(photo), force=force)

    edited = edit_xmp(packet if packet.strip() else EMPTY_PACKET, changes) if changes else None
    if edited and parse_xmp(edited).properties == xmp.properties:
        edited = None
    if not dry_run:
        try:
            if edited:
                _save(path, edited)
            if spare:
                spare.unlink()
        except OSError as error:
            raise InputError("unwritable", f"{path} cannot be written: {error.strerror}") from None
        if action in ("written", "withdrawn") or spare:
            set_receipt(photo, action == "written")
    if action == "written" and not edited:
        return Outcome("unchanged", path)
    return Outcome("withdrawn", spare) if spare and action == "unchanged" else Outcome(action, path)


def _plan(
    photo: Path, result: Result, xmp: Xmp, is_short: bool, *, was_pinned: bool, force: bool
) -> tuple[Action, Changes]:
    pin = result.location if result.source != "exif" else None
    is_ours = _is_marked(xmp)
    if xmp.metadata.position or (not is_ours and any(map(xmp.get, _COORDINATES))):
        return "theirs" if pin else "unchanged", {}
    if is_short and (_is_namesakes_pin(photo, xmp) or (pin and not is_ours and _has_located_namesake(photo))):
        return "shared" if pin else "unchanged", {}
    if (is_ours or was_pinned) and not stated_position(xmp.fields) and not (force and pin):
        # The mark stays, as the record of the rejection. The names go with the pin that they came from.
        return "rejected" if pin else "unchanged", _names(xmp, {}) if is_ours else {}
    if pin:
        owner = {_OWNER: photo.suffix if is_short else None}
        return "written", _position(xmp, pin) | _names(xmp, _names_of(result)) | owner
    return ("withdrawn", _withdrawal(xmp)) if is_ours else ("unchanged", {})


def _is_spare(photo: Path, long: Xmp, short: Xmp) -> bool:
    """`X.jpg.xmp` hides `X.xmp` from Immich. It may go where it holds our estimate, and nothing that `X.xmp` lacks."""
    is_estimate = _is_marked(long) and stated_position(long.fields) and not long.metadata.position
    if not is_estimate or long.damage or _is_marked(short) or _has_located_namesake(photo):
        return False
    ours = {*_withdrawal(long), "exif:GPSVersionID"}
    return all(short.properties.get(name) == values for name, values in long.properties.items() if name not in ours)


def _is_marked(xmp: Xmp) -> bool:
    return is_estimate_mark(xmp.fields["GPSProcessingMethod"])


def _position(xmp: Xmp, pin: Location) -> Changes:
    mark = estimate_mark(pin.lat, pin.lon)
    earlier = {} if _is_marked(xmp) else {_record(name, "Earlier"): xmp.get(name) for name in _OF_A_POSITION}
    return {
        **earlier,
        **dict.fromkeys(_OF_A_POSITION),
        "exif:GPSLatitude": _coordinate(pin.lat, "NS"),
        "exif:GPSLongitude": _coordinate(pin.lon, "EW"),
        "exif:GPSHPositioningError": f"{round(pin.radius_m)}/1",
        # This mark follows the position into the photo. Ours below outlasts a program that clears all GPS fields.
        "exif:GPSProcessingMethod": mark,
        _MARK: mark,
    }


def _withdrawal(xmp: Xmp) -> Changes:
    earlier = {name: xmp.get(_record(name, "Earlier")) for name in _OF_A_POSITION}
    records = [_record(name, "Earlier") for name in _OF_A_POSITION] + [_record(name) for name in _FILLED]
    return {**_names(xmp, {}), **earlier, **dict.fromkeys([*_COORDINATES, _MARK, _OWNER, *records])}


def _names_of(result: Result) -> Changes:
    place = result.place
    return {
        "exif:GPSVersionID": "2.3.0.0",
        "photoshop:City": place.city if place else None,
        "photoshop:Country": country_name(place.country) if place else None,
        "Iptc4xmpCore:CountryCode": place.country if place else None,
        "Iptc4xmpCore:Location": result.landmark.label if result.landmark else None,
    }


def _names(xmp: Xmp, wanted: Mapping[str, str | None]) -> Changes:
    """A field that its owner has filled, changed or emptied stays so."""
    changes: Changes = {}
    for name in _FILLED:
        if xmp.get(name) == xmp.get(_record(name)) and (xmp.get(name) or wanted.get(name)):
            changes[name] = changes[_record(name)] = wanted.get(name)
        elif len(xmp.properties.get(name, ())) > 1:  # Exiv2 reads nothing of a packet that repeats a property
            changes[name] = xmp.get(name)
    return changes


def _record(name: str, prefix: str = "") -> str:
    return f"geotag:{prefix}{name.partition(':')[2]}"


def _coordinate(degrees: float, hemispheres: str) -> str:
    whole, millionths = divmod(round(abs(degrees) * 1e6), 10**6)
    return f"{whole},{millionths * 60 / 1e6:.5f}{hemispheres[degrees < 0]}"


def _new_sidecar(photo: Path, name: SidecarName) -> Path:
    """Where several photos have one stem, the short name is the RAW file's: Lightroom looks for no other's."""
    if name == "short" and not xmp_paths(photo.parent, photo.stem):
        is_raw = photo.suffix.lower() in RAW_SUFFIXES
        if not namesakes(photo) or (is_raw and not _has_located_namesake(photo)):
            return photo.parent / f"{photo.stem}.xmp"
    return photo.parent / f"{photo.name}.xmp"


def _is_namesakes_pin(photo: Path, xmp: Xmp) -> bool:
    """Two photos that share `X.xmp` must not undo each other's estimates."""
    return any(other.suffix == xmp.get(_OWNER) for other in namesakes(photo)) if xmp.get(_OWNER) else False


def _has_located_namesake(photo: Path) -> bool:
    """A photo manager would show our estimate in `X.xmp` in place of that photo's own position."""
    for other in namesakes(photo):
        with suppress(InputError):
            if not xmp_paths(other.parent, other.name) and decode(read_file(other), 1).metadata.position:
                return True
    return False


def _save(path: Path, packet: bytes) -> None:
    target = path.resolve()
    mode = target.stat().st_mode if target.exists() else None
    if mode and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")
    if not parse_xmp(packet).properties and not path.is_symlink():
        path.unlink()
        return
    write_atomically(target, packet)
    if mode:
        target.chmod(mode)

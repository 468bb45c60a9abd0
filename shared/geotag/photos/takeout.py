"""Google Takeout's sidecars: which belongs to a photo, and what it says."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from geotag.photos.folders import PHOTO_SUFFIXES, usual_suffix
from geotag.photos.labels import Labels
from geotag.photos.metadata import Metadata, from_fields

_SUPPLEMENT = ".supplemental-metadata"
# Takeout cuts a sidecar's name to 46 characters before `.json`, and a photo's to 47. An emoji may be lost whole.
_CUT_LENGTH = 45
_MEDIA_SUFFIXES = {*PHOTO_SUFFIXES, ".mov", ".mp4", ".m4v", ".avi", ".3gp", ".mkv", ".mts", ".mpg", ".mp"}
# Takeout and unzip programs put `_` for the punctuation that some system forbids.
_REPLACED = re.compile(r"""[&?'\u2019%;:*"<>|/\\#=+$@!,~^`]""")
_NUMBER = re.compile(r"\(\d+\)$")
# How the word for an edited copy starts, in the account's language.
_EDITED = re.compile(
    r"(?:ha |đã )?(?:edit|edyt|modifi|bearbeit|bewerk|redi[gģ]|redag|muoka|muud|uprav|ure[đj]|szerkeszt|düzenl|diedit"
    r"|disunt|chỉnh|измен|отредакт|редак|змін|відредаг|επεξεργ|編集|已修改|已?编辑|已?編輯|수정|편집|แก้ไข|ערוך|تم |معدل"
    r"|बदलाव|(?:effects|smile|mix|motion|animation)$)\D*"
)
_CAMERA_NAME = re.compile(r".*(?:_\d+|\D\d{4,})")


@dataclass(frozen=True)
class Candidate:
    name: str
    title_start: str = ""
    """Where the name could be another photo's too: how the title inside must start."""
    title_suffix: str = ""
    """Where the name has no extension: the only one that the title inside may have."""

    def fits(self, record: dict[str, Any]) -> bool:
        if not isinstance(title := record.get("title"), str):
            return True
        suffix = usual_suffix(_split(title)[1])
        is_other_format = self.title_suffix and suffix and suffix != self.title_suffix
        return _folded(title).startswith(self.title_start) and not is_other_format


def is_takeout(record: dict[str, Any]) -> bool:
    return any(key in record for key in ("geoData", "geoDataExif", "photoTakenTime"))


def parse_takeout(record: dict[str, Any]) -> Metadata:
    # `title` is the file's name. What its owner wrote is the description.
    description = record.get("description")
    found = from_fields({"Title": description} if isinstance(description, str) else {})
    with suppress(KeyError, TypeError, ValueError, OverflowError, OSError):
        if seconds := int(record["photoTakenTime"]["timestamp"]):
            found = replace(found, taken=datetime.fromtimestamp(seconds, UTC))
    # geoData holds the owner's corrections, so it comes first.
    for point in (record.get("geoData"), record.get("geoDataExif")):
        if isinstance(point, dict):
            labels = Labels.check({"lat": point.get("latitude"), "lon": point.get("longitude")}, "bad_sidecar")
            if labels.position:
                return replace(found, position=labels.position)
    return found


def candidates(photo: str, names: frozenset[str]) -> Iterator[Candidate]:
    """The JSON files among `names` that may be this photo's, the likeliest first."""
    if not (sidecars := _sidecars(names)):
        return
    stem, suffix = _split(photo)
    stem, suffix = _folded(stem), usual_suffix(suffix)
    for original, number, is_edited in _originals(stem):
        # An edited copy is a JPEG, whatever the original was.
        for its_suffix in (suffix, "", *sorted(PHOTO_SUFFIXES - {suffix} if is_edited else ())):
            found = [each for each in sidecars.get(original + its_suffix, ()) if each.number == number]
            for sidecar in sorted(found, key=lambda each: (each.owner != photo, each.name)):
                if sidecar.owner == photo or sidecar.owner not in names or original != stem:
                    yield Candidate(sidecar.name, title_suffix="" if its_suffix or is_edited else suffix)
        whole = original + _folded(_split(photo)[1])
        for length in range(min(len(whole) - 1, _CUT_LENGTH + 1), 0, -1):
            # Sidecars whose names were cut alike are numbered, though their photos are not.
            for sidecar in sidecars.get(whole[:length], ()):
                if sidecar.is_cut and (sidecar.number == number or not number):
                    yield Candidate(sidecar.name, original, "" if is_edited else suffix)


def _originals(stem: str) -> Iterator[tuple[str, str, bool]]:
    """Takeout moves a duplicate's number to the end of the sidecar's name, and gives an edited copy no sidecar."""
    yield stem, "", False
    bare, number = _numbered(stem)
    if number:
        yield bare, number, False
    original, _, word = bare.rpartition("-")
    # After a camera's own name, a word in any language marks a copy. In a cut name, a part of the word is left.
    is_word = word.replace(" ", "").isalpha() and (_CAMERA_NAME.fullmatch(original) or len(bare) > _CUT_LENGTH + 1)
    if original and (_EDITED.fullmatch(word) or is_word):
        yield original, number, True
        if not number:
            yield *_numbered(original), True


@dataclass(frozen=True)
class _Sidecar:
    name: str
    owner: str
    number: str
    is_cut: bool


@lru_cache(64)
def _sidecars(names: frozenset[str]) -> dict[str, list[_Sidecar]]:
    """Under the folded name of the photo that each is named after."""
    sidecars = defaultdict(list)
    for name in sorted(name for name in names if name[-5:].lower() == ".json"):
        base = name[:-5]
        for unnumbered, number in dict.fromkeys([(base, ""), _numbered(base)]):
            head, dot, tail = unnumbered.rpartition(".")
            is_supplement = dot and (_SUPPLEMENT.startswith(f".{tail.lower()}") or _split(head)[1])
            owner = head if is_supplement and not _split(unnumbered)[1] and not _numbered(tail)[1] else unnumbered
            is_cut = len(os.fsencode(normalize("NFD", unnumbered))) >= _CUT_LENGTH
            stem, suffix = _split(owner)
            sidecars[_folded(stem) + usual_suffix(suffix)].append(_Sidecar(name, owner, number, is_cut))
    return sidecars


def _split(name: str) -> tuple[str, str]:
    """The stem and extension of a photo or video. Names have other dots too."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix) if f"{dot}{suffix.lower()}" in _MEDIA_SUFFIXES else (name, "")


def _numbered(name: str) -> tuple[str, str]:
    number = _NUMBER.search(name)
    return (name[: number.start()], number[0]) if number else (name, "")


def _folded(name: str) -> str:
    return _REPLACED.sub("_", normalize("NFC", name).lower())

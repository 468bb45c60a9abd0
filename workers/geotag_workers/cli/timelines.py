"""`locate`'s timeline: the sources' own shots, --track and --clock-offset, and what the user is told about clocks."""

import threading
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geotag.errors import InputError, SetupError
from geotag_workers.cli.output import note, progress
from geotag_workers.settings import Settings

if TYPE_CHECKING:
    from geotag.features.extractor import Extractor
    from geotag.photos.labels import Authorship
    from geotag.photos.sources import Entry
    from geotag.records import Features
    from geotag.timeline.offsets import Offset
    from geotag.timeline.shots import Clock
    from geotag.timeline.timeline import Timeline
    from geotag.timeline.tracks import Track

Tracks = Annotated[list[Path] | None, typer.Option(metavar="GPX", help="A track of the same trip. May be repeated.")]
ClockOffsets = Annotated[
    list[str] | None,
    typer.Option(metavar="[CAMERA=]OFFSET", help="What to add to a camera's clock, like -1:07:00. May be repeated."),
]


class SourcesTimeline:
    """The flags are checked at once. The photos are read at the first call, so a run that needs no time never does."""

    def __init__(
        self, settings: Settings, entries: "Sequence[Entry]", said: "Authorship", tracks: list[Path], offsets: list[str]
    ) -> None:
        self._settings, self._entries, self._said = settings, entries, said
        self._given, self._track = dict(map(_given_offset, offsets)), _read_tracks(tracks) if tracks else None
        self._lock, self._model_lock = threading.Lock(), threading.Lock()

    def __call__(self) -> "Timeline":
        with self._lock:
            return self._timeline

    @cached_property
    def _timeline(self) -> "Timeline":
        from geotag.locating.clocks import find_offsets
        from geotag.locating.neighbours import shots_of_sources
        from geotag.timeline.offsets import Offset
        from geotag.timeline.timeline import Timeline

        entry_of = dict(shots_of_sources(progress(self._entries, len(self._entries), "reading times"), self._said))
        shots, found, unknown = list(entry_of), [], set()
        timeline = Timeline(shots, self._track, self._given)
        for each in find_offsets(shots, timeline, lambda shot: self._features(entry_of[shot]), self._settings.threads):
            if isinstance(each, Offset):
                found.append(each)
                note(_found(each))
            elif each not in unknown:
                unknown.add(each)
                note(f"{_name(each)}: no offset to another camera was found on some days; see --clock-offset")
        for camera in sorted(filter(None, self._given.keys() - {shot.clock.camera for shot in shots})):
            note(f"--clock-offset: no photo with a time is from {camera}; `geotag inspect --json` names the cameras")
        if self._track and any(not (shot.position or shot.taken.tzinfo) for shot in shots):
            note("times without a time zone are taken as the track's local time; correct a clock with --clock-offset")
        return Timeline(shots, self._track, self._given, found) if found else timeline

    def _features(self, entry: "Entry") -> "Features | None":
        from geotag.photos.content import shows_a_scene
        from geotag.photos.decoding import decode

        with self._model_lock:
            extractor = self._extractor
        try:
            pixels = decode(entry.read(), extractor.area).pixels
        except InputError:
            return None
        return extractor.extract(pixels) if shows_a_scene(pixels) else None

    @cached_property
    def _extractor(self) -> "Extractor":
        from geotag.features.extractor import DEFAULT_PATCHES, Extractor
        from geotag.features.model import DEFAULT_MODEL, Backbone
        from geotag.records import FeatureModel

        note("matching the cameras' shots, to find how far their clocks differ")
        # Described like an index's model that has no second witness, which is then not downloaded.
        backbone = Backbone.find(self._settings.model or DEFAULT_MODEL)
        width = backbone.config["hidden_size"]
        model = FeatureModel(name=backbone.name, sha256=backbone.digest, dimension=width, patches=DEFAULT_PATCHES)
        return Extractor(self._settings.model, device=self._settings.device, of_index=model)


def _read_tracks(files: list[Path]) -> "Track":
    from geotag.timeline.tracks import Track

    return Track(files)


def _given_offset(text: str) -> tuple[str | None, timedelta]:
    from geotag.timeline.offsets import parse_offset

    camera, _, offset = text.rpartition("=")
    try:
        return camera.strip() or None, parse_offset(offset)
    except ValueError as error:
        raise SetupError("bad_setting", f"--clock-offset {text}: {error}") from None


def _found(offset: "Offset") -> str:
    from geotag.timeline.offsets import format_offset

    day = datetime.fromtimestamp(offset.matched_s[0], UTC).date()
    shown_by = f"{len(offset.matched_s)} matching shots on {day}"
    amount = format_offset(offset.seconds)
    return f"{_name(offset.clock)}: clock offset {amount} to {_name(offset.reference)}, from {shown_by}"


def _name(clock: "Clock") -> str:
    return clock.camera or "an unnamed camera"

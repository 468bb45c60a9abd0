"""Whose word counts where a photo's labels, its sidecars and its own metadata differ."""

from dataclasses import replace
from pathlib import Path

from geotag.photos.labels import Labels
from geotag.photos.metadata import Metadata
from geotag.photos.sidecars import read_sidecars
from geotag.photos.times import fuller_time


def known_metadata(embedded: Metadata, path: Path | None = None, labels: Labels | None = None) -> Metadata:
    """The labels come first, then the sidecars of the file at `path`, then what the photo itself carries."""
    labels = labels or Labels()
    found = read_sidecars(path).completed_by(embedded) if path and not labels.position else embedded
    position = labels.position or found.position
    if position and labels.accuracy_m:
        position = replace(position, accuracy_m=labels.accuracy_m)
    return replace(
        found,
        position=position,
        tags=labels.tags or found.tags,
        taken=fuller_time(labels.taken, found.taken),
        title=labels.title or found.title,
    )

"""Whose word counts where a photo's labels, its sidecars and its own metadata differ."""

from dataclasses import replace
from pathlib import Path

from geotag.errors import InputError
from geotag.photos.labels import Labels
from geotag.photos.metadata import Metadata
from geotag.photos.sidecars import read_sidecars


def known_metadata(embedded: Metadata, path: Path | None = None, labels: Labels | None = None) -> Metadata:
    """The labels come first, then the sidecars of the file at `path`, then what the photo itself carries."""
    labels = labels or Labels()
    try:
        found = read_sidecars(path).completed_by(embedded) if path else embedded
    except InputError:
        if not labels.position:  # else no position that the sidecar may hold would count
            raise
        found = embedded
    found = Metadata(labels.position, taken=labels.taken, title=labels.title).completed_by(found)
    position = found.position
    if position and labels.accuracy_m:
        position = replace(position, accuracy_m=labels.accuracy_m)
    return replace(found, position=position, tags=labels.tags or found.tags)

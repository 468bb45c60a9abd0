"""Landmarks from a manifest's metadata alone."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from geotag.errors import InputError
from geotag.geo import to_degrees, to_points
from geotag.mmlc.labelling import Geotags, label_photos
from geotag.photos.labels import Labels
from geotag.photos.sources import refuse_swapped_columns
from geotag.photos.tables import read_rows


class Discovered(BaseModel):
    label: str
    lat: float
    lon: float
    photos: int
    users: int
    tags: list[str]


def discover(manifest: Path, min_users: int, on_bad_row: Callable[[int, InputError], None]) -> list[Discovered]:
    """The most visited first. Private rows, and those without a position, are passed over."""
    rows, places, tags, users, names, released = list(read_rows(manifest, required="lat")), [], [], [], [], []
    refuse_swapped_columns(rows, manifest)
    for line, fields in rows:
        try:
            if isinstance(fields, InputError):
                raise fields
            labels = Labels.check(fields, "bad_row")
        except InputError as error:
            on_bad_row(line, error)
            continue
        if (position := labels.position) and not labels.private:
            places.append((position.lat, position.lon, position.radius_m))
            tags.append(labels.tags)
            users.append(labels.user)
            names.append(labels.landmark)
            released.append(labels.private is False)
    del rows
    lat, lon, accuracies = np.reshape(places, (-1, 3)).T
    _, clusters = label_photos(Geotags(to_points(lat, lon), accuracies, tags, users, names, released), min_users)
    found = []
    for cluster in sorted(clusters, key=lambda cluster: (-cluster.users, -cluster.photos)):
        if cluster.label:
            centre = dict(zip(("lat", "lon"), to_degrees(cluster.centre), strict=True))
            counts = {"photos": cluster.photos, "users": cluster.users}
            found.append(
                Discovered.model_validate(
                    {"label": cluster.label, **centre, **counts, "tags": list(cluster.tag_weights)}
                )
            )
    return found

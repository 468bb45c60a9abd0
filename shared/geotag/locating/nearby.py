"""Whether the pixels of a photo with a known position can add anything. All they could add is a landmark's name."""

import numpy as np

from geotag.geo import Area, Position
from geotag.index.search import Query
from geotag.locating.snapshots import Snapshot
from geotag.options import PLACE_M, SHORTLIST_LENGTH

# A guess agrees with a position within one place's reach of it, and may take its name from as far again.
_REACH_M = 2 * PLACE_M


def may_be_at_a_landmark(position: Position, index: Snapshot, viewer: str | None) -> bool:
    dimension, landmarks = index.state.model.dimension, index.models.landmarks
    if not dimension:  # an inverted file can be asked only with a photo's visual words
        return True
    area = Area(position.lat, position.lon, _REACH_M + position.radius_m)
    query = Query(np.ones(dimension, np.float32), SHORTLIST_LENGTH, index.state.version, area, viewer=viewer)
    hits = index.shards.search(query)
    if len(hits) == SHORTLIST_LENGTH:  # one of those left out may have a name
        return True
    photos = [hits.details(row) for row in range(len(hits))]
    return bool(photos) and any(
        landmarks.labels_for(viewer, photos, landmarks.of(hits.keys, hits.points, hits.accuracies_m))
    )

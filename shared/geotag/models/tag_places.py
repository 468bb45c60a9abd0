"""The tags that an index's public references tie to one place."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from geotag.arrays import Array
from geotag.mmlc.tags import tag_keys
from geotag.mmlc.text import pack_words, unpack_words
from geotag.options import PLACE_M

# A sight, and then a city.
_RADII_M = (PLACE_M, 15_000.0)
# With fewer, a tag may be one person's habit or a friend's name.
_MIN_USERS = 3
# Some photos of a sight are taken from afar, or pinned carelessly.
_MIN_SHARE = 0.8
# In an index of one city, "water" is found only there too. So this must be the most that chance would give.
_MAX_CHANCE = 1e-3
# Enough to find a tag's centre, and it bounds the work.
_MAX_VOTES = 200


@dataclass(frozen=True)
class TagPlaces:
    vocabulary: Array
    points: Array
    radii_m: Array

    @classmethod
    def none(cls) -> "TagPlaces":
        return cls(pack_words([]), np.zeros((0, 3)), np.zeros(0))

    @classmethod
    def learn(cls, tags: Sequence[Sequence[str]], points: Array, users: Sequence[str | None]) -> "TagPlaces":
        """A user has one vote on a tag. In the operator's own collection, each photo has."""
        votes: defaultdict[str, dict[str | int, int]] = defaultdict(dict)
        for row, (photo, user) in enumerate(zip(tags, users, strict=True)):
            for key in tag_keys(photo):
                if len(votes[key]) < _MAX_VOTES:
                    votes[key].setdefault(user or row, row)
        everywhere = scipy.spatial.KDTree(points.reshape(-1, 3))
        voted = ((key, list(rows.values())) for key, rows in sorted(votes.items()) if len(rows) >= _MIN_USERS)
        found = {key: place for key, rows in voted if (place := _place_of(points[rows], everywhere))}
        centres = np.reshape([centre for centre, _ in found.values()], (-1, 3))
        return cls(pack_words(list(found)), centres, np.array([radius for _, radius in found.values()]))

    @cached_property
    def rows(self) -> dict[str, int]:
        return unpack_words(self.vocabulary)


def _place_of(votes: Array, everywhere: "scipy.spatial.KDTree") -> tuple[Array, float] | None:
    distances = np.linalg.norm(votes[:, None] - votes, axis=-1)
    for radius in _RADII_M:
        inside = (distances <= radius)[(distances <= radius).sum(axis=1).argmax()]
        if inside.mean() < _MIN_SHARE or inside.sum() < _MIN_USERS:
            continue
        centre = votes[inside].mean(axis=0)
        share_of_index = everywhere.query_ball_point(centre, radius, return_length=True) / everywhere.n
        if share_of_index ** (inside.sum() - 1) <= _MAX_CHANCE:
            return centre, radius
    return None

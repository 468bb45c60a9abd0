"""Which landmark a reference belongs to, also one that arrived after the training."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
import scipy

from geotag.arrays import Array, groups
from geotag.index.search import Hits
from geotag.index.segment import find_rows
from geotag.index.state import Naming
from geotag.mmlc.labelling import BANDWIDTH_M, PRECISE_M, Geotags, label_photos
from geotag.mmlc.tags import styled, tag_key
from geotag.records import Details

# A position rougher than this cannot put a query within 1 km. Unless its tags place it, the photo is no evidence.
USABLE_M = 500.0
_REACH_M = 2 * BANDWIDTH_M
# Any move of a metre changes a point's product with this.
_MIXING = np.array([1.0, np.e, np.pi])
# The operator's word on a landmark holds until all of this many photos have left it.
_KEYS_A_NAMING = 32
_NOBODY = -1


@dataclass(frozen=True)
class Members:
    """The photos that the landmarks rest on, sorted by key, so that one can be taken out without a training."""

    keys: Array
    landmarks: Array
    """−1 for a misplaced photo."""
    points: Array
    is_precise: Array
    namers: Array
    """A number for its uploader, where the landmark's name rests on it."""
    min_namers: Array
    """How many uploaders that name needs."""

    @classmethod
    def none(cls) -> "Members":
        numbers = np.zeros(0, np.int64)
        return cls(np.zeros(0, "S16"), numbers, np.zeros((0, 3)), np.zeros(0, bool), numbers, numbers)

    def take(self, which: Array) -> "Members":
        return Members(*(getattr(self, column.name)[which] for column in fields(self)))


@dataclass(frozen=True)
class Listed:
    """A landmark as it is shown. Those that the operator gave one name are one."""

    numbers: list[int]
    label: str | None
    centre: Array
    photos: int
    hidden: bool


@dataclass(frozen=True)
class Landmarks:
    centres: Array
    labels: list[str | None]
    placed_keys: Array
    """Sorted: the photos whose tags or given name chose their landmark, where their position would not."""
    placed_at: Array
    misplaced: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    """The `position_marks` of the photos whose position contradicts their matches."""
    members: Members = field(default_factory=Members.none)
    overruled: dict[int, str | None] = field(default_factory=dict)
    """The landmarks that the operator renamed or hid, with the labels that they would have."""

    @classmethod
    def none(cls) -> "Landmarks":
        return cls(np.zeros((0, 3)), [], np.zeros(0, "S16"), np.zeros(0, np.int64))

    @classmethod
    def discover(cls, keys: Array, photos: Geotags, misplaced: Array, min_users: int) -> tuple["Landmarks", Array]:
        """From public photos in the order of their keys: the landmarks, and each photo's or −1."""
        used, landmark_of = np.flatnonzero(~misplaced), np.full(len(keys), -1)
        landmark_of[used], clusters = label_photos(photos.take(used), min_users)
        namers, min_namers = np.full(len(keys), _NOBODY), np.zeros(len(keys), np.int64)
        for name in filter(None, (cluster.name for cluster in clusters)):
            rows = used[name.rows]
            namers[rows] = np.unique([photos.users[row] or "" for row in rows], return_inverse=True)[1]
            min_namers[rows] = name.min_users
        is_precise = photos.accuracies_m <= PRECISE_M
        members = Members(keys, landmark_of, photos.points, is_precise, namers, min_namers)
        placed = (landmark_of >= 0) & (~is_precise | np.array([bool(name) for name in photos.names], bool))
        return cls(
            np.reshape([cluster.centre for cluster in clusters], (-1, 3)),
            [cluster.label for cluster in clusters],
            keys[placed],
            landmark_of[placed],
            position_marks(keys[misplaced], photos.points[misplaced]),
            members.take((landmark_of >= 0) | misplaced),
        ), landmark_of

    def without(self, keys: Array) -> "Landmarks":
        """Centres move to the photos that are left, and a name goes where too few of those vouch for it."""
        is_gone = np.isin(self.members.keys, keys)
        gone, members = self.members.take(is_gone), self.members.take(~is_gone)
        centres, labels, rows_of = self.centres.copy(), list(self.labels), dict(enumerate(groups(members.landmarks)))
        for number in set(gone.landmarks.tolist()) - {-1}:
            left = members.take(rows_of.get(number, np.zeros(0, int)))
            # With no photo left, it lies at the Earth's centre, out of every photo's reach, and keeps its number.
            centres[number] = left.points[left.is_precise].mean(axis=0) if left.is_precise.any() else 0
            if number not in self.overruled and len(set(left.namers.tolist()) - {_NOBODY}) < left.min_namers.max(
                initial=1
            ):
                labels[number] = None
        stays = ~np.isin(self.placed_keys, keys)
        misplaced = self.misplaced[~np.isin(self.misplaced, position_marks(gone.keys, gone.points))]
        return Landmarks(
            centres, labels, self.placed_keys[stays], self.placed_at[stays], misplaced, members, self.overruled
        )

    def named(self, namings: Sequence[Naming]) -> "Landmarks":
        """With the operator's names. Of two for one landmark, the later counts."""
        labels, overruled = list(self.labels), {}
        for naming in namings:
            if (number := self.subject_of(naming)) is not None:
                labels[number], overruled[number] = naming.label, self.labels[number]
        return replace(self, labels=labels, overruled=overruled)

    def naming(self, number: int, label: str | None) -> Naming:
        """By the first keys, which any sample that a training takes holds too."""
        keys = self.members.keys[self.members.landmarks == number][:_KEYS_A_NAMING]
        return Naming(keys=[key.hex() for key in keys.tolist()], label=label)

    def subject_of(self, naming: Naming) -> int | None:
        """The landmark that has most of its photos."""
        keys = np.array([bytes.fromhex(key) for key in naming.keys], "S16")
        numbers = self.members.landmarks[find_rows(self.members.keys, keys)[0]]
        return int(np.bincount(numbers[numbers >= 0]).argmax()) if (numbers >= 0).any() else None

    def listed(self, *, everything: bool = False) -> list[Listed]:
        """The most photographed first. Only with `everything` are the hidden and the nameless among them."""
        photos = np.bincount(self.members.landmarks + 1, minlength=len(self.labels) + 1)[1:]
        given = {tag_key(label) for number in self.overruled if (label := self.labels[number])}
        merged: dict[str | int, list[int]] = {}
        for number in np.argsort(-photos, kind="stable").tolist():
            if self.centres[number].any() and ((label := self.labels[number]) or everything):
                merged.setdefault(tag_key(label) if label and tag_key(label) in given else number, []).append(number)

        def entry(numbers: list[int]) -> Listed:
            first = numbers[0]
            hidden = first in self.overruled and not self.labels[first]
            label = self.overruled[first] if hidden else self.labels[first]
            return Listed(numbers, label, self.centres[first], int(photos[numbers].sum()), hidden)

        return sorted(map(entry, merged.values()), key=lambda landmark: -landmark.photos)

    @cached_property
    def _tree(self) -> "scipy.spatial.KDTree":
        return scipy.spatial.KDTree(self.centres)

    def of(self, keys: Array, points: Array, accuracies_m: Array) -> Array:
        """Each photo's landmark, or −1."""
        distances, nearest = self._tree.query(points, distance_upper_bound=_REACH_M)
        found = np.where(np.isfinite(distances) & (accuracies_m <= PRECISE_M), nearest, -1)
        if len(self.placed_keys):
            at = np.searchsorted(self.placed_keys, keys).clip(max=len(self.placed_keys) - 1)
            # An update may have moved the photo since.
            still_near = (
                np.linalg.norm(self.centres[self.placed_at[at]] - points, axis=1) <= 2 * accuracies_m + _REACH_M
            )
            found = np.where((self.placed_keys[at] == keys) & still_near, self.placed_at[at], found)
        return found

    def labels_for(self, viewer: str | None, photos: Sequence[Details], landmarks: Array) -> list[str | None]:
        """The name under which the viewer sees each of these photos, given their landmarks."""
        pairs = list(zip(photos, landmarks.tolist(), strict=True))
        # A name that the operator gave since the last training already wins over the one discovered.
        renamed = {number: photo.landmark for photo, number in pairs[::-1] if photo.landmark and not photo.user}

        def label(photo: Details, number: int) -> str | None:
            is_own = photo.user == viewer and photo.private is not False
            if photo.landmark and photo.user and is_own:
                return photo.landmark
            if number in self.overruled:
                return self.labels[number]
            if photo.landmark and not photo.user:
                return photo.landmark
            established = (renamed.get(number) or self.labels[number]) if number >= 0 else None
            return established or (styled(photo.landmark) if photo.landmark and photo.private is False else None)

        return [label(*pair) for pair in pairs]

    def is_misplaced(self, keys: Array, points: Array) -> Array:
        if not len(self.misplaced):
            return np.zeros(len(keys), bool)
        return np.isin(position_marks(keys, points), self.misplaced)

    def positions(self, keys: Array, points: Array, accuracies_m: Array) -> tuple[Array, Array, Array, Array]:
        """Points and accuracies with coarse photos at their landmark's centre; which can place a query; landmarks."""
        landmarks, points, accuracies_m = self.of(keys, points, accuracies_m), points.copy(), accuracies_m.copy()
        coarse = (landmarks >= 0) & (accuracies_m > PRECISE_M)
        is_misplaced = self.is_misplaced(keys, points)
        points[coarse], accuracies_m[coarse] = self.centres[landmarks[coarse]], BANDWIDTH_M
        return points, accuracies_m, (accuracies_m <= USABLE_M) & ~is_misplaced, landmarks

    def usable_hits(self, hits: Hits) -> tuple[Hits, Array]:
        """The hits that can place a query, and their landmarks."""
        points, accuracies_m, usable, landmarks = self.positions(hits.keys, hits.points, hits.accuracies_m)
        return replace(hits, points=points, accuracies_m=accuracies_m).take(usable), landmarks[usable]


def position_marks(keys: Array, points: Array) -> Array:
    """A number for each photo at its position. It ceases to apply when an update moves the photo."""
    first_bytes = np.ascontiguousarray(keys).view("<u8")[::2]
    marks: Array = first_bytes ^ np.einsum("nd,d->n", points, _MIXING).astype(np.int64).astype(np.uint64)
    return marks

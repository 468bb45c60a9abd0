"""Landmark labelling (section IV-A): cluster precise photos, name the clusters by tags, and place coarse photos."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from geotag.arrays import Array, groups
from geotag.mmlc.meanshift import mean_shift
from geotag.mmlc.tags import best_spelling, styled, tag_key, tag_keys
from geotag.records import Details

BANDWIDTH_M = 100.0
# "Better than about a city block."
PRECISE_M = 150.0
MIN_PHOTOS = 3
_SPECIFIC_TAGS = 10
_SHARED_BY_NEIGHBOURS = 3
_MIN_TAG_SIMILARITY = 0.3
# A name needs this share of the people who tagged anything there. Less is one visitor's remark.
_MIN_NAME_SHARE = 0.1


@dataclass(frozen=True)
class Geotags:
    """What is known of n photos without looking at them."""

    points: Array
    accuracies_m: Array
    tags: Sequence[Sequence[str]]
    users: Sequence[str | None]
    names: Sequence[str | None]
    """The landmark that a photo was said to show."""
    released: Sequence[bool]
    """Whether it was sent with `private: false`."""

    @classmethod
    def of(cls, points: Array, accuracies_m: Array, photos: Sequence[Details]) -> "Geotags":
        tags, users = [photo.tags for photo in photos], [photo.user for photo in photos]
        names, released = [photo.landmark for photo in photos], [photo.private is False for photo in photos]
        return cls(points, accuracies_m, tags, users, names, released)

    def take(self, rows: Array) -> "Geotags":
        def of(column: Sequence[Any]) -> list[Any]:
            return [column[row] for row in rows]

        texts = map(of, (self.tags, self.users, self.names, self.released))
        return Geotags(self.points[rows], self.accuracies_m[rows], *texts)


@dataclass(frozen=True)
class Name:
    label: str
    rows: list[int]
    """The photos that it rests on."""
    min_users: int = 1
    """How many of their uploaders it needs."""


@dataclass(frozen=True)
class Cluster:
    centre: Array
    name: Name | None
    """None where too few uploaders agree on one."""
    photos: int
    users: int
    tag_weights: dict[str, float]

    @property
    def label(self) -> str | None:
        return self.name.label if self.name else None


def label_photos(photos: Geotags, min_users: int) -> tuple[Array, list[Cluster]]:
    """Each photo's cluster or −1, and the clusters.

    A name that the operator or enough uploaders gave comes first, then a discovered one, then one that a single
    uploader gave to a photo that they released.
    """
    precise = np.flatnonzero(photos.accuracies_m <= PRECISE_M)
    peak_of, _ = mean_shift(photos.points[precise], BANDWIDTH_M)
    parts = [part for peak in groups(peak_of) for part in _split_by_name(precise[peak], photos, min_users)]
    parts = [(rows, given) for rows, given in parts if given or len(rows) >= MIN_PHOTOS or _offered_name(rows, photos)]
    votes = [_votes(rows, photos) for rows, _ in parts]
    spread = Counter(key for counts in votes for key in counts)
    # A tag that many clusters share names their city, not one of them.
    max_spread = max(_SHARED_BY_NEIGHBOURS, len(parts) / 4)

    labels, clusters = np.full(len(photos.points), -1), []
    for number, ((rows, given), counts) in enumerate(zip(parts, votes, strict=True)):
        labels[rows] = number
        weights = {key: tag_weight(count, spread[key], len(parts)) for key, count in counts.items()}
        weights = dict(sorted(weights.items(), key=lambda item: (-item[1], item[0]))[:_SPECIFIC_TAGS])
        specific = [key for key in weights if spread[key] <= max_spread]
        name = given or _discovered_name(rows, photos, counts, specific, min_users) or _offered_name(rows, photos)
        users = {photos.users[row] for row in rows} - {None}
        # A median could be one photo's own position, and would stay so after that photo's removal.
        clusters.append(Cluster(photos.points[rows].mean(axis=0), name, len(rows), len(users), weights))
    _label_coarse(labels, photos, clusters)
    return labels, clusters


def tag_weight(users: int, clusters_with_tag: int, clusters: int) -> float:
    """Eq. 1, counting people rather than photos, and smoothed so that it is positive with one cluster."""
    return users * math.log1p(clusters / clusters_with_tag)


def _split_by_name(rows: Array, photos: Geotags, min_users: int) -> list[tuple[Array, Name | None]]:
    """Landmarks that were given different names stay apart, however near. The other photos join the nearest."""
    given = _by_given_name(rows.tolist(), photos)
    by_operator = ([row for row in named if not photos.users[row]] for named in given)
    names = [_given_name(named, photos) for named in by_operator if named] or [
        _given_name(named, photos, min_users) for named in given if _uploaders(named, photos) >= min_users
    ]
    if not names:
        return [(rows, None)]
    named = np.concatenate([name.rows for name in names])
    name_of = np.repeat(np.arange(len(names)), [len(name.rows) for name in names])
    part_of = name_of[scipy.spatial.KDTree(photos.points[named]).query(photos.points[rows])[1]]
    part_of[np.searchsorted(rows, named)] = name_of
    return [(rows[part], name) for part, name in zip(groups(part_of), names, strict=True)]


def _by_given_name(rows: list[int], photos: Geotags) -> list[list[int]]:
    named: defaultdict[str, list[int]] = defaultdict(list)
    for row in rows:
        named[tag_key(photos.names[row] or "")].append(row)
    return [named[key] for key in sorted(named) if key]


def _given_name(rows: list[int], photos: Geotags, min_users: int = 1) -> Name:
    """The operator's spelling is kept as it is."""
    label = best_spelling(Counter(photos.names[row] or "" for row in rows))
    return Name(styled(label) if photos.users[rows[0]] else label, rows, min_users)


def _offered_name(rows: Array, photos: Geotags) -> Name | None:
    offers = _by_given_name([row for row in rows.tolist() if photos.released[row]], photos)
    return _given_name(max(offers, key=lambda named: _uploaders(named, photos)), photos) if offers else None


def _uploaders(rows: list[int], photos: Geotags) -> int:
    return len({photos.users[row] for row in rows})


def _voter(row: int, photos: Geotags) -> str | int:
    return photos.users[row] or row


def _votes(rows: Array, photos: Geotags) -> Counter[str]:
    ballots = {(key, _voter(row, photos)) for row in rows.tolist() for key in tag_keys(photos.tags[row])}
    return Counter(key for key, _ in ballots)


def _discovered_name(
    rows: Array, photos: Geotags, counts: Counter[str], keys: list[str], min_users: int
) -> Name | None:
    """The first of the tags that enough uploaders used. Photos without a user may all be one person's."""
    tagged = [row for row in rows.tolist() if photos.tags[row]]
    taggers = len({_voter(row, photos) for row in tagged})
    for key in (key for key in keys if counts[key] >= max(min(2, taggers), _MIN_NAME_SHARE * taggers)):
        uses = [(row, tag) for row in tagged for tag in photos.tags[row] if tag_key(tag) == key]
        known = [row for row, _ in uses if photos.users[row] or min_users == 1]
        if _uploaders(known, photos) >= min_users:
            return Name(best_spelling(Counter(styled(tag) for _, tag in uses)), known, min_users)
    return None


def _label_coarse(labels: Array, photos: Geotags, clusters: list[Cluster]) -> None:
    """By given name, else by the cosine of the tags, among the clusters that the photo's own position allows."""
    with_tag: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)
    with_name: defaultdict[str, list[int]] = defaultdict(list)
    for number, cluster in enumerate(clusters):
        length = math.hypot(*cluster.tag_weights.values())
        for key, weight in cluster.tag_weights.items():
            with_tag[key].append((number, weight / length))
        if cluster.label:
            with_name[tag_key(cluster.label)].append(number)
    for row in np.flatnonzero(photos.accuracies_m > PRECISE_M).tolist():
        similarities: defaultdict[int, float] = defaultdict(float)
        if name := photos.names[row]:
            similarities.update(dict.fromkeys(with_name.get(tag_key(name), []), 1.0))
        else:
            keys = tag_keys(photos.tags[row])
            for number, weight in (entry for key in keys for entry in with_tag.get(key, [])):
                similarities[number] += weight / math.sqrt(len(keys))
        reach = 2 * photos.accuracies_m[row]
        near = [number for number in similarities if math.dist(clusters[number].centre, photos.points[row]) <= reach]
        if near and similarities[best := max(near, key=similarities.__getitem__)] >= _MIN_TAG_SIMILARITY:
            labels[row] = best

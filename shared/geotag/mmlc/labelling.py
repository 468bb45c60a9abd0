"""Landmark labelling (section IV-A): cluster precise photos, name the clusters by tags, and place coarse photos."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from geotag.arrays import Array, groups
from geotag.mmlc.meanshift import mean_shift
from geotag.mmlc.tags import best_spelling, tag_key, tag_keys

BANDWIDTH_M = 100.0
# "Better than about a city block."
PRECISE_M = 150.0
MIN_PHOTOS = 3
_SPECIFIC_TAGS = 10
_SHARED_BY_NEIGHBOURS = 3
_MIN_TAG_SIMILARITY = 0.3
# A name needs this share of the people who tagged anything there. Less is one visitor's remark.
_MIN_NAME_SHARE = 0.1
# An earlier name stays until another outweighs it this many times.
_LOYALTY = 2.0


@dataclass(frozen=True)
class Geotags:
    """What is known of n photos without looking at them."""

    points: Array
    accuracies_m: Array
    tags: Sequence[Sequence[str]]
    users: Sequence[str | None]
    names: Sequence[str | None]
    """The landmark that a photo was said to show."""

    def take(self, rows: Array) -> "Geotags":
        def of(column: Sequence[Any]) -> list[Any]:
            return [column[row] for row in rows]

        return Geotags(self.points[rows], self.accuracies_m[rows], of(self.tags), of(self.users), of(self.names))


@dataclass(frozen=True)
class Cluster:
    centre: Array
    label: str | None
    """None where it has no usable name, or too few visitors to be a public place."""
    is_given: bool
    photos: int
    users: int
    tag_weights: dict[str, float]


def label_photos(
    photos: Geotags, min_users: int, earlier: Sequence[tuple[Array, str]] = ()
) -> tuple[Array, list[Cluster]]:
    """Each photo's cluster or −1, and the clusters. `earlier` holds the last training's centres and labels."""
    precise = np.flatnonzero(photos.accuracies_m <= PRECISE_M)
    peak_of, _ = mean_shift(photos.points[precise], BANDWIDTH_M)
    members = [part for peak in groups(peak_of) for part in _split_by_name(precise[peak], photos)]
    members = [rows for rows in members if len(rows) >= MIN_PHOTOS or photos.names[rows[0]]]
    votes = [_votes(rows, photos) for rows in members]
    spread = Counter(key for counts in votes for key in counts)
    # A tag that many clusters share names their city, not one of them.
    max_spread = max(_SHARED_BY_NEIGHBOURS, len(members) / 4)
    earlier_centres = KDTree(np.reshape([centre for centre, _ in earlier], (-1, 3)))

    labels, clusters = np.full(len(photos.points), -1), []
    for number, (rows, counts) in enumerate(zip(members, votes, strict=True)):
        labels[rows] = number
        centre = np.median(photos.points[rows], axis=0)
        weights = {key: tag_weight(count, spread[key], len(members)) for key, count in counts.items()}
        weights = dict(sorted(weights.items(), key=lambda item: (-item[1], item[0]))[:_SPECIFIC_TAGS])
        users = {photos.users[row] for row in rows} - {None}
        given = Counter(name for row in rows if (name := photos.names[row]))
        label = best_spelling(given) if given else None
        if not given and (not users or len(users) >= min_users):
            before = [earlier[at][1] for at in sorted(earlier_centres.query_ball_point(centre, BANDWIDTH_M))]
            specific = {key: weight for key, weight in weights.items() if spread[key] <= max_spread}
            label = _discovered_name(rows, photos, counts, specific, before)
        clusters.append(Cluster(centre, label, bool(given), len(rows), len(users), weights))
    _label_coarse(labels, photos, clusters)
    return labels, clusters


def tag_weight(users: int, clusters_with_tag: int, clusters: int) -> float:
    """Eq. 1, counting people rather than photos, and smoothed so that it is positive with one cluster."""
    return users * math.log1p(clusters / clusters_with_tag)


def _split_by_name(rows: Array, photos: Geotags) -> list[Array]:
    """Landmarks that were given different names stay apart, however near. Unnamed photos join the nearest."""
    keys = [tag_key(photos.names[row] or "") for row in rows]
    named = np.flatnonzero([bool(key) for key in keys])
    if not len(named):
        return [rows]
    _, name_of = np.unique([keys[at] for at in named], return_inverse=True)
    part_of = name_of[KDTree(photos.points[rows[named]]).query(photos.points[rows])[1]]
    part_of[named] = name_of
    named_first = np.argsort([not key for key in keys], kind="stable")
    return [rows[named_first][part] for part in groups(part_of[named_first])]


def _voter(row: int, photos: Geotags) -> str | int:
    return photos.users[row] or row


def _votes(rows: Array, photos: Geotags) -> Counter[str]:
    ballots = {(key, _voter(row, photos)) for row in rows.tolist() for key in tag_keys(photos.tags[row])}
    return Counter(key for key, _ in ballots)


def _discovered_name(
    rows: Array, photos: Geotags, counts: Counter[str], weights: dict[str, float], before: list[str]
) -> str | None:
    taggers = len({_voter(row, photos) for row in rows.tolist() if photos.tags[row]})
    usable = [key for key in weights if counts[key] >= max(min(2, taggers), _MIN_NAME_SHARE * taggers)]
    if not usable:
        return None
    for label in before:
        if weights.get(tag_key(label), 0) * _LOYALTY > weights[usable[0]]:
            return label
    return best_spelling(Counter(tag for row in rows for tag in photos.tags[row] if tag_key(tag) == usable[0]))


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

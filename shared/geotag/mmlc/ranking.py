"""Image ranking (section IV-C): by the landmark's class score, and by semantic consistency."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from geotag.arrays import Array, unit
from geotag.mmlc.tags import tag_keys

Consistency = Literal["candidate", "neighbour", "smoothed"]
NEIGHBOURS = 10
# p of Eq. 27.
_TEMPERATURE = 0.5


def rank(visual: Array, tags: Sequence[Sequence[str]], class_scores: Array, form: Consistency = "smoothed") -> Array:
    """Eq. 27 for each photo, as exp(l/p): as printed, it would rank the likelier landmark lower."""
    scores: Array = np.exp(class_scores / _TEMPERATURE) * consistency(visual.clip(min=0), tags, form)
    return scores


def consistency(visual: Array, tags: Sequence[Sequence[str]], form: Consistency) -> Array:
    """Eq. 26, from each photo's visual similarity to the query and its tags' cosine to the query's neighbours'.

    `candidate` is the printed form, and `neighbour` weighs by the neighbour's similarity instead. Both score a photo
    without tags 0, so `smoothed` adds 1 to the textual similarity.
    """
    keys, neighbours = [set(tag_keys(photo)) for photo in tags], np.argsort(-visual, kind="stable")[:NEIGHBOURS]
    theirs = sorted(set().union(*(keys[neighbour] for neighbour in neighbours)))
    if not theirs:
        return visual
    held = np.array([[key in photo for key in theirs] for photo in keys], float)
    textual = held / np.sqrt([[max(1, len(photo))] for photo in keys]) @ unit(held[neighbours]).T
    if form == "neighbour":
        return np.asarray(textual @ visual[neighbours] / len(neighbours))
    return np.asarray((textual.mean(axis=1) + (form == "smoothed")) * visual)

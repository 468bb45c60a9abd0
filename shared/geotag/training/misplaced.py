"""Finding all of an index's misplaced references, so that nothing is learnt from them and its owner can mend them."""

import math

import faiss
import numpy as np

from geotag.arrays import Array
from geotag.geo import to_points
from geotag.index.segment import lifetimes
from geotag.index.state import NEVER, IndexState
from geotag.index.store import Store
from geotag.locating.misplaced import NEIGHBOURS, is_outvoted, shows_another_place
from geotag.locating.retrieval import Searcher
from geotag.models.landmarks import Landmarks
from geotag.records import Details
from geotag.training.corpus import Corpus

# Above this many photos, comparing each with each would take longer than the rest of a training.
_MAX_EXACT = 10_000
# Of an inverted index's lists. A photo's nearest are all but always in its own list or the next few.
_LISTS_SEARCHED = 4
# Each full test takes as long as locating a photo. What is left over is still tested when a query matches it.
_MAX_TESTED = 1000


def find_misplaced(corpus: Corpus, searcher: Searcher, eligible: Array) -> Array:
    """A mask of the photos. Only the `eligible` ones are tested, and vote."""
    numbers, misplaced = np.flatnonzero(eligible), np.zeros(len(corpus), bool)
    if not (corpus.descriptors.shape[1] and len(numbers)):
        return misplaced
    points, suspects = corpus.geotags.points, []
    for photo, similarities, nearest in zip(numbers.tolist(), *_nearest(corpus.descriptors[numbers]), strict=True):
        others = (nearest >= 0) & (numbers[nearest] != photo)
        if is_outvoted(points[photo], points[numbers[nearest[others]]], similarities[others]):
            suspects.append((-similarities[others][0], photo))
    for _, photo in sorted(suspects)[:_MAX_TESTED]:
        misplaced[photo] = shows_another_place(corpus.keys[photo], points[photo], corpus.features(photo), searcher)
    return misplaced


def misplaced_ids(store: Store, state: IndexState, landmarks: Landmarks) -> list[str]:
    """Of those that a training found, the ones that are still there, and still where they were."""
    ids = []
    for entry in state.segments if len(landmarks.misplaced) else []:
        rows = store.read_rows(entry)
        is_live = lifetimes(rows, entry)[1] == NEVER
        found = np.flatnonzero(is_live & landmarks.is_misplaced(rows["key"], to_points(rows["lat"], rows["lon"])))
        details = store.read_details(entry) if len(found) else []
        ids += [Details.model_validate_json(details[row]).id for row in found]
    return sorted(ids)


def _nearest(descriptors: Array) -> tuple[Array, Array]:
    """Each photo's similarities to its nearest, itself among them, and their numbers."""
    count, dimension = descriptors.shape
    recipe = "Flat" if count <= _MAX_EXACT else f"IVF{math.isqrt(count)},Flat"
    index = faiss.index_factory(dimension, recipe, faiss.METRIC_INNER_PRODUCT)
    index.train(descriptors)
    index.add(descriptors)
    options = None if count <= _MAX_EXACT else faiss.SearchParametersIVF(nprobe=_LISTS_SEARCHED)
    found: tuple[Array, Array] = index.search(descriptors, NEIGHBOURS + 1, params=options)
    return found

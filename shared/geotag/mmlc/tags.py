"""Tags: which are the same word, which can name a place, and the indicator matrix Y."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from geotag.arrays import Array

# Words about the camera, the occasion or the view. Eq. 1 finds them out only once there are many landmarks.
_SAYS_NO_PLACE = re.compile(
    r"\d*|(img|dsc|dscn|dscf)\d*|(canon|nikon|sony|fuji|fujifilm|olympus|pentax|leica|iphone|samsung|eos)(\w{0,6}\d\w*)?"
    r"|(geo|exif|camera|uploaded|foursquare)(tagged|lat|lon|by|venue|make|model)\w*|instagram\w*|square(format)?"
    r"|photo(graphy)?|hdr|bw|blackandwhite|travel|trip|holidays?|vacation|family|friends|home|selfie|me"
    r"|spring|summer|autumn|winter|day|night|sunset|sunrise|sky|clouds|blue|architecture|buildings?|city|street"
    r"|art|history|monument|landscape|nature"
)
_MOST_TEXT_FEATURES = 2000


@lru_cache(2**16)
def tag_key(tag: str) -> str:
    """`Chichén Itzá` and `chichenitza` are one tag. Only Latin accents go: in other scripts marks make the word."""
    letters = unicodedata.normalize("NFKD", tag.casefold())
    return "".join(c for c in letters if unicodedata.category(c)[0] in "LNM" and not "\u0300" <= c <= "\u036f")


def tag_keys(tags: Sequence[str]) -> list[str]:
    """Each once, in a fixed order, without those that say nothing of a place."""
    return sorted({key for key in map(tag_key, tags) if not _SAYS_NO_PLACE.fullmatch(key)})


def best_spelling(spellings: Counter[str]) -> str:
    """The commonest, preferring one whose words stand apart."""
    return max(sorted(spellings), key=lambda spelling: (" " in spelling, spellings[spelling]))


def indicators(photos: Sequence[Sequence[str]], landmarks: Array) -> sparse.csr_array:
    """Y, as (photos, tags), without the rarest tags and those found at most landmarks.

    The paper's bounds (10 photos, 5% of all) suit a million photos, and would leave a small index no tag at all.
    """
    keys = [tag_keys(tags) for tags in photos]
    counts = Counter(key for photo in keys for key in photo)
    pairs = {(key, landmark) for photo, landmark in zip(keys, landmarks.tolist(), strict=True) for key in photo}
    spread = Counter(key for key, _ in pairs)
    fewest, widest = np.clip(len(photos) // 1000, 2, 10), max(5, len(set(landmarks.tolist())) // 2)
    kept = [key for key, count in counts.most_common() if count >= fewest and spread[key] <= widest]
    column = {key: number for number, key in enumerate(kept[:_MOST_TEXT_FEATURES])}
    cells = [(row, column[key]) for row, photo in enumerate(keys) for key in photo if key in column]
    rows, columns = np.array(cells, np.int64).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(len(photos), len(column)))

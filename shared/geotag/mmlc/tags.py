"""Tags: which are the same word, and which can name a place."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

# Words about the camera, the occasion or the view. Eq. 1 finds them out only once there are many landmarks.
_SAYS_NO_PLACE = re.compile(
    r"\d*|(img|dsc|dscn|dscf)\d*|(canon|nikon|sony|fuji|fujifilm|olympus|pentax|leica|iphone|samsung|eos)(\w{0,6}\d\w*)?"
    r"|(geo|exif|camera|uploaded|foursquare)(tagged|lat|lon|by|venue|make|model)\w*|instagram\w*|square(format)?"
    r"|photo(graphy)?|hdr|bw|blackandwhite|travel|trip|holidays?|vacation|family|friends|home|selfie|me"
    r"|spring|summer|autumn|winter|day|night|sunset|sunrise|sky|clouds|blue|architecture|buildings?|city|street"
    r"|art|history|monument|landscape|nature"
)


# A tag in capitals that is longer than this is shouted.
_MAX_ACRONYM = 4
# These stay in lower case inside a name.
_PARTICLES = re.compile("of|the|and|on|upon|at|de|du|des|la|le|les|del|della|di|da|do|dos|von|der|am|an|im|y")


@lru_cache(2**16)
def tag_key(tag: str) -> str:
    """`Chichén Itzá` and `chichenitza` are one tag. Only Latin accents go: in other scripts marks make the word."""
    letters = unicodedata.normalize("NFKD", tag.casefold())
    return "".join(c for c in letters if unicodedata.category(c)[0] in "LNM" and not "\u0300" <= c <= "\u036f")


def tag_keys(tags: Sequence[str]) -> list[str]:
    """Each once, in a fixed order, without those that say nothing of a place."""
    return sorted({key for key in map(tag_key, tags) if not _SAYS_NO_PLACE.fullmatch(key)})


def styled(tag: str) -> str:
    """As a name: `taj_mahal`, `TajMahal` and `TAJ MAHAL` give `Taj Mahal`. A short word in capitals stays."""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|[_#]", " ", tag).split()
    is_shouted = tag.isupper() and len(tag) > _MAX_ACRONYM

    def style(at: int, word: str) -> str:
        if at and _PARTICLES.fullmatch(word.lower()):
            return word.lower()
        word = word.lower() if is_shouted else word
        return "-".join(part[:1].title() + part[1:] for part in word.split("-"))

    return " ".join(style(at, word) for at, word in enumerate(words))


def best_spelling(spellings: Counter[str]) -> str:
    """The commonest, preferring one whose words stand apart."""
    return max(sorted(spellings), key=lambda spelling: (" " in spelling, spellings[spelling]))

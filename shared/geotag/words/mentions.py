"""Finding the names of places in tags and titles, also where words are run together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from geotag.mmlc.tags import tag_key, tag_keys
from geotag.models.tag_places import TagPlaces
from geotag.words.gazetteer import gazetteer
from geotag.words.tables import Kind

# As in "Santa Cruz de la Sierra".
_MAX_WORDS_A_NAME = 5
# Someone with more to say than this has said where by then. It bounds the work.
_MAX_WORDS = 120
# A shorter name turns up inside other words by chance. In Chinese, Japanese and Korean, two characters make a name.
_MIN_PART_LETTERS = 5
_FIRST_CJK = "\u2e80"
# Longer tags are sentences or codes.
_MAX_JOINED_LETTERS = 40
# A town with fewer spellings than this is too little known to be looked for inside another word.
_WELL_KNOWN_SPELLINGS = 25
# Below this, the word lists are full of fragments and surnames.
_WORD_ZIPF = 3.8
_BETWEEN_WORDS = re.compile(r"[\s,;:/|()\[\]#_@!、，。・–—]+")  # noqa: RUF001


@dataclass(frozen=True)
class Mention:
    key: str
    is_part: bool = False
    """It was cut out of a longer word, as `paris` from `parisbynight`."""


def phrases(tags: Sequence[str], title: str | None) -> list[list[str]]:
    """The keys of the words of each tag, and of the title."""
    found, room = [], _MAX_WORDS
    for text in (title or "", *tags):
        if words := list(filter(None, map(tag_key, _BETWEEN_WORDS.split(text)[:room]))):
            found.append(words)
            room -= len(words)
    return found


def runs(words: Sequence[str]) -> Iterator[tuple[range, str]]:
    """Each run of words that could be one name, with its key. The longest come first."""
    for length in range(min(len(words), _MAX_WORDS_A_NAME), 0, -1):
        for start in range(len(words) - length + 1):
            yield range(start, start + length), "".join(words[start : start + length])


def find_mentions(phrases: Sequence[Sequence[str]], learnt: TagPlaces) -> list[Mention]:
    """A word belongs to the longest name that it is in, so "New York" does not mention York."""
    whole, parts = dict[str, Mention](), dict[str, Mention]()
    spans = [(number, span, key) for number, words in enumerate(phrases) for span, key in runs(words)]
    taken: set[tuple[int, int]] = set()
    for (number, span, key), is_name in zip(spans, gazetteer().are_names([key for *_, key in spans]), strict=True):
        if any((number, at) in taken for at in span):
            continue
        if (is_name and tag_keys([key])) or key in learnt.rows:
            whole[key] = Mention(key)
            taken.update((number, at) for at in span)
        elif len(span) == 1:
            parts |= {part: Mention(part, is_part=True) for part in _names_inside(key)}
    # Some people's tags are a sentence, cut up: `san`, `francisco`.
    pairs = [(first[0], second[0]) for first, second in pairwise(phrases) if len(first) == len(second) == 1]
    for pair, is_name in zip(pairs, gazetteer().are_names(list(map("".join, pairs))), strict=True):
        if is_name and (key := _first_well_known(["".join(pair)])):
            whole = {word: each for word, each in whole.items() if word not in pair} | {key: Mention(key)}
    return list((parts | whole).values())


@lru_cache(2**14)
def _names_inside(word: str) -> tuple[str, ...]:
    """The longest well-known name that starts the word, and the longest that ends it, if the rest is words."""
    shortest = 2 if word[0] >= _FIRST_CJK else _MIN_PART_LETTERS
    if not shortest < len(word) <= _MAX_JOINED_LETTERS or gazetteer().commonness(word).highest:
        return ()
    start = _first_well_known([word[:end] for end in range(len(word) - 1, shortest - 1, -1)])
    end = _first_well_known([word[at:] for at in range(max(1, len(start)), len(word) - shortest + 1)])
    rest = word[len(start) : len(word) - len(end)]
    return tuple(filter(None, (start, end))) if (start or end) and (shortest == 2 or _is_words(rest)) else ()


def _is_words(text: str) -> bool:
    """Whether it is a number, or one or two words. So `parisbynight` mentions Paris, and `parishioner` does not."""

    def is_word(part: str) -> bool:
        return not part or (len(part) > 1 and gazetteer().commonness(part).english >= _WORD_ZIPF)

    text = text.strip("0123456789")
    return any(is_word(text[:at]) and is_word(text[at:]) for at in range(len(text) + 1))


def _first_well_known(keys: list[str]) -> str:
    for key, is_name in zip(keys, gazetteer().are_names(keys), strict=True):
        for place, _ in gazetteer().places(key) if is_name else ():
            is_land = place.kind == Kind.COUNTRY or (place.kind == Kind.PROVINCE and place.province)
            if is_land or place.kind == Kind.SIGHT or place.spellings >= _WELL_KNOWN_SPELLINGS:
                return key
    return ""

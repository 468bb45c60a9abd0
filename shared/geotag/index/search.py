"""What is asked of shards, and how their answers join into one."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import partial
from typing import Protocol, Self, TypeVar

import numpy as np

from geotag.arrays import Array
from geotag.errors import UnavailableError
from geotag.geo import Area
from geotag.index.owners import epoch_s
from geotag.records import Details, Features

Answer = TypeVar("Answer")
MAX_HITS = 1000
# Enough to reach past a long burst to the shots on its other side.
MAX_SHOTS = 256
RENDITION = np.dtype([("rendition", "S32"), ("rendition_crc", "<u4")])


@dataclass(frozen=True)
class Words:
    """A query's assignments to visual words, and the statistics over all shards as far as they are known."""

    words: Array
    codes: Array
    owners: Array
    idf: Array | None = None
    """For each assignment."""
    bursts: Array | None = None
    """For each keypoint: the sum of its matches' weights in all photos."""


@dataclass(frozen=True)
class Query:
    descriptor: Array
    limit: int
    version: int
    area: Area | None = None
    words: Words | None = None
    """For an inverted file, which ignores the descriptor."""
    viewer: str | None = None
    """The user who asks. Without one, only public references are found."""


@dataclass(frozen=True)
class ShotsQuery:
    """For one user's own references that were taken within a range of times, in seconds since 1970."""

    user: str
    start_s: float
    end_s: float
    version: int


@dataclass(frozen=True)
class Hits:
    """References, one a row."""

    keys: Array
    similarities: Array
    descriptors: Array
    points: Array
    accuracies_m: Array
    details_json: Array
    renditions: Array
    """Of type RENDITION: what `Store.read_rendition` takes."""

    @classmethod
    def none(cls, dimension: int) -> Self:
        empty = np.zeros(0, np.float32)
        descriptors = np.zeros((0, dimension), np.float32)
        return cls(
            np.zeros(0, "S16"), empty, descriptors, np.zeros((0, 3)), empty, np.zeros(0, object), np.zeros(0, RENDITION)
        )

    @classmethod
    def best(cls, parts: Sequence[Self], limit: int) -> Self:
        """The most similar, each once. Keys break ties, so that the order does not depend on the sharding."""
        joined = cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))
        _, by_key = np.unique(joined.keys, return_index=True)
        return joined.take(by_key[np.argsort(-joined.similarities[by_key], kind="stable")[:limit]])

    def take(self, which: Array) -> Self:
        return type(self)(*(getattr(self, column.name)[which] for column in fields(self)))

    def details(self, row: int) -> Details:
        return Details.model_validate_json(self.details_json[row])

    def __len__(self) -> int:
        return len(self.keys)


class Searchable(Protocol):
    def search(self, query: Query) -> Hits:
        """Best first."""

    def features(self, keys: Array, version: int) -> list[Features | None]:
        """None for a photo that has been removed since it was found."""


class Member(Protocol):
    def search(self, query: Query) -> Hits: ...

    def features(self, keys: Array, version: int, viewer: str | None) -> list[Features | None]: ...

    def shots(self, query: ShotsQuery) -> Hits: ...

    def statistics(self, query: Query) -> Array:
        """This shard's part of the next statistic that the query's words lack: see `inverted.InvertedFile`."""


def shard_of(key: bytes, shards: int) -> int:
    return int.from_bytes(key.ljust(16, b"\0")) * shards // 2**128


@dataclass(frozen=True)
class Shards:
    """All of an index's shards, in their order, as one."""

    members: Sequence[Member]
    pool: Executor | None = None
    """Asks them side by side, which pays when they are other processes."""
    missed: set[int] | None = None
    """When given, a shard that does not answer is noted here and left out, as long as another does."""
    viewer: str | None = None
    """The user for whom features are fetched. A search names its own."""

    def search(self, query: Query) -> Hits:
        if words := query.words:
            everywhere = replace(query, area=None)
            *with_word, photos = self._total(everywhere)
            words = replace(words, idf=np.log((photos + 1) / np.maximum(with_word, 1)))
            query = replace(query, words=replace(words, bursts=self._total(replace(everywhere, words=words))))
        answers = self._ask(range(len(self.members)), lambda number: self.members[number].search(query))
        found = list(answers.values())
        return found[0] if len(found) == 1 else Hits.best(found, query.limit)

    def features(self, keys: Array, version: int) -> list[Features | None]:
        owners = np.array([shard_of(key, len(self.members)) for key in keys], int)

        def fetch(owner: int) -> list[Features | None]:
            return self.members[owner].features(keys[owners == owner], version, self.viewer)

        answers = {owner: iter(found) for owner, found in self._ask(np.unique(owners).tolist(), fetch).items()}
        return [next(answers[owner]) if owner in answers else None for owner in owners.tolist()]

    def shots(self, user: str, start: datetime, end: datetime, version: int) -> Hits:
        """The user's own references from that time, nearest its middle first. A time without an offset counts as UTC.

        Each one's similarity is minus its seconds from the middle.
        """
        query = ShotsQuery(user, epoch_s(start), epoch_s(end), version)
        answers = self._ask(range(len(self.members)), lambda number: self.members[number].shots(query))
        return Hits.best(list(answers.values()), MAX_SHOTS)

    def _total(self, query: Query) -> Array:
        parts = self._ask(range(len(self.members)), lambda number: self.members[number].statistics(query))
        return np.asarray(sum(parts.values()))

    def _ask(self, numbers: Sequence[int], call: Callable[[int], Answer]) -> dict[int, Answer]:
        calls = {n: self.pool.submit(call, n).result if self.pool else partial(call, n) for n in numbers}
        answers: dict[int, Answer] = {}
        for number, answer in calls.items():
            try:
                answers[number] = answer()
            except UnavailableError:
                if self.missed is None or len(self.missed | {number}) == len(self.members):
                    raise
                self.missed.add(number)
        return answers

"""What is asked of shards, and how their answers join into one."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Protocol, Self

import numpy as np

from geotag.arrays import Array
from geotag.geo import Area
from geotag.records import Details, Elements


@dataclass(frozen=True)
class Query:
    descriptor: Array
    limit: int
    version: int
    area: Area | None = None


@dataclass(frozen=True)
class Hits:
    """References, one a row."""

    keys: Array
    similarities: Array
    descriptors: Array
    points: Array
    accuracies_m: Array
    details_json: Array

    @classmethod
    def none(cls, dimension: int) -> Self:
        empty = np.zeros(0, np.float32)
        descriptors = np.zeros((0, dimension), np.float32)
        return cls(np.zeros(0, "S16"), empty, descriptors, np.zeros((0, 3)), empty, np.zeros(0, object))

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

    def elements(self, keys: Array, version: int) -> list[Elements | None]:
        """None for a photo that has been removed since it was found."""


def shard_of(key: bytes, shards: int) -> int:
    return int.from_bytes(key.ljust(16, b"\0")) * shards // 2**128


@dataclass(frozen=True)
class Shards:
    """All of an index's shards, in their order, as one."""

    members: Sequence[Searchable]

    def search(self, query: Query) -> Hits:
        return Hits.best([shard.search(query) for shard in self.members], query.limit)

    def elements(self, keys: Array, version: int) -> list[Elements | None]:
        owners = np.array([shard_of(key, len(self.members)) for key in keys], int)
        found: dict[int, Elements | None] = {}
        for owner in np.unique(owners):
            asked = np.flatnonzero(owners == owner)
            found.update(zip(asked.tolist(), self.members[owner].elements(keys[asked], version), strict=True))
        return [found[number] for number in range(len(keys))]

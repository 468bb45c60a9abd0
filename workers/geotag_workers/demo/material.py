"""What the demo indexes, and what it then asks."""

from dataclasses import dataclass, replace
from pathlib import Path

from geotag.errors import InputError, SetupError
from geotag.geo import Position
from geotag.photos.decoding import decode
from geotag.photos.precedence import known_metadata
from geotag.photos.sources import Entry, list_source

_EVERY_NTH_IS_A_QUERY = 5
_COPY_AREA = 512 * 384


@dataclass(frozen=True)
class Material:
    references: list[Entry]
    queries: list[Entry]
    truths: dict[str, Position]


def from_manifests(folder: Path) -> Material:
    queries = list_source(folder / "queries.csv", labeled=True)
    truths = {query.id: query.labels.position for query in queries if query.labels.position}
    return Material(list_source(folder / "index.csv", labeled=True), list(map(_without_position, queries)), truths)


def from_own_photos(source: Path, scratch: Path) -> Material:
    """Photos without a position are asked, and so is every fifth with one, as a copy that lacks it."""
    references, queries, truths = list[Entry](), list[Entry](), dict[str, Position]()
    for entry in list_source(source, labeled=True):
        try:
            photo = decode(entry.read(), _COPY_AREA)
            position = known_metadata(photo.metadata, entry.path, entry.labels).position
        except InputError:
            queries.append(entry)
            continue
        if position and (len(references) + len(truths)) % _EVERY_NTH_IS_A_QUERY != 1:
            references.append(entry)
            continue
        copy = scratch / f"query-{len(queries)}.jpg"
        photo.pixels.save(copy, quality=92)
        queries.append(replace(_without_position(entry), path=copy))
        truths |= {entry.id: position} if position else {}
    if not references or not queries:
        raise SetupError("no_photos", f"the demo needs two photos or more in {source}, at least one with a position")
    return Material(references, queries, truths)


def _without_position(entry: Entry) -> Entry:
    """Or it would be sent along, and be the answer."""
    return replace(entry, labels=entry.labels.as_labels())

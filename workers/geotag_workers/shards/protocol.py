"""The library's queries, hits and features as the messages of shard.proto, and back."""

import numpy as np

from geotag.arrays import Array
from geotag.geo import Area
from geotag.index.layouts import RecordLayout
from geotag.index.search import MAX_HITS, RENDITION, Hits, Query, Words
from geotag.records import Features
from geotag_workers.shards import shard_pb2 as messages

SERVICE = messages.DESCRIPTOR.services_by_name["Shard"].full_name


def pack_query(query: Query, target: messages.Target) -> messages.SearchRequest:
    area, words = query.area, query.words
    return messages.SearchRequest(
        target=target,
        version=query.version,
        limit=query.limit,
        descriptor=_bytes(query.descriptor, "<f4"),
        area=messages.Area(lat=area.lat, lon=area.lon, radius_m=area.radius_m) if area else None,
        words=_pack_words(words) if words else None,
        viewer=query.viewer or "",
    )


def unpack_query(request: messages.SearchRequest, dimension: int) -> Query:
    """Raises ValueError where the arrays do not fit together."""
    descriptor = np.frombuffer(request.descriptor, "<f4").reshape(dimension)
    area = Area(request.area.lat, request.area.lon, request.area.radius_m) if request.HasField("area") else None
    words = _unpack_words(request.words) if request.HasField("words") else None
    return Query(descriptor, min(max(request.limit, 1), MAX_HITS), request.version, area, words, request.viewer or None)


def pack_hits(hits: Hits) -> messages.SearchReply:
    return messages.SearchReply(
        keys=hits.keys.tobytes(),
        similarities=_bytes(hits.similarities, "<f4"),
        descriptors=_bytes(hits.descriptors, "<f2"),
        points=_bytes(hits.points, "<f8"),
        accuracies_m=_bytes(hits.accuracies_m, "<f4"),
        details=hits.details_json.tolist(),
        renditions=hits.renditions.tobytes(),
    )


def unpack_hits(reply: messages.SearchReply, dimension: int) -> Hits:
    count = len(reply.details)
    return Hits(
        keys=np.frombuffer(reply.keys, "S16"),
        similarities=np.frombuffer(reply.similarities, "<f4"),
        descriptors=np.frombuffer(reply.descriptors, "<f2").reshape(count, dimension).astype(np.float32),
        points=np.frombuffer(reply.points, "<f8").reshape(count, 3),
        accuracies_m=np.frombuffer(reply.accuracies_m, "<f4"),
        details_json=np.array(list(reply.details), object),
        renditions=np.frombuffer(reply.renditions, RENDITION).reshape(count),
    )


def pack_features(found: list[Features | None], layout: RecordLayout) -> messages.FeaturesReply:
    return messages.FeaturesReply(records=[layout.pack([each]).tobytes() if each else b"" for each in found])


def unpack_features(reply: messages.FeaturesReply, layout: RecordLayout) -> list[Features | None]:
    return [layout.unpack(np.frombuffer(record, layout.dtype)[0]) if record else None for record in reply.records]


def _pack_words(words: Words) -> messages.Words:
    return messages.Words(
        words=_bytes(words.words, "<u2"),
        codes=_bytes(words.codes, "<u8"),
        owners=_bytes(words.owners, "<u2"),
        idf=None if words.idf is None else _bytes(words.idf, "<f8"),
        bursts=None if words.bursts is None else _bytes(words.bursts, "<f8"),
    )


def _unpack_words(message: messages.Words) -> Words:
    # Compiled loops index by these without a check of their own, so their type and shape are the check.
    words = np.frombuffer(message.words, "<u2").astype(np.int64)
    return Words(
        words,
        np.frombuffer(message.codes, "<u8").reshape(len(words), 2).copy(),
        np.frombuffer(message.owners, "<u2").reshape(len(words)).astype(np.int64),
        np.frombuffer(message.idf, "<f8") if message.HasField("idf") else None,
        np.frombuffer(message.bursts, "<f8") if message.HasField("bursts") else None,
    )


def _bytes(array: Array, dtype: str) -> bytes:
    return array.astype(dtype).tobytes()

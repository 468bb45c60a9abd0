"""Large indexes made of the real photos' features, perturbed. They show speed and size, never accuracy."""

from functools import cache

import numpy as np

from geotag.arrays import unit
from geotag.index.compaction import MAX_ROWS
from geotag.index.segment import ROW, Segment, checksums, keys_of
from geotag.index.state import NEVER
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from tests.benchmarks.common import built_index, scratch

# A copy keeps a cosine of about 0.8 to its source, as photos of one landmark do, and 94% of its elements' bits.
NOISE = 0.75


@cache
def real_features():
    stores = [Store(built_index(name)) for name in ("landmarks", "campus")]
    model = stores[0].latest().model
    records = [store.read_segment(entry, model)[0].records for store in stores for entry in store.latest().segments]
    return model, np.concatenate(records)


def perturbed_segment(numbers, photos_a_place):
    (_, real), random = real_features(), np.random.default_rng(numbers[0])
    places = numbers // photos_a_place
    records = real[places % len(real)]
    descriptors = real["descriptor"].astype(np.float32)
    # Noise that varies as real descriptors do.
    shape = np.linalg.cholesky(np.cov(descriptors.T) + 1e-7 * np.eye(descriptors.shape[1])).astype(np.float32)
    noise = unit(random.standard_normal(records["descriptor"].shape, np.float32) @ shape.T)
    records["descriptor"] = unit(records["descriptor"] + NOISE * noise)
    flips = np.bitwise_and.reduce(random.integers(0, 2**64, (4, 1024, *records["codes"].shape[1:]), np.uint64))
    records["codes"] ^= flips[numbers % 1024]

    rows = np.zeros(len(numbers), ROW)
    rows["key"], rows["until"], rows["accuracy_m"] = keys_of([f"copy-{number}" for number in numbers]), NEVER, 30
    rows["lat"] = places * 0.618034 % 1 * 120 - 60 + random.normal(0, 2e-4, len(rows))
    rows["lon"] = places * 0.754878 % 1 * 358 - 179 + random.normal(0, 2e-4, len(rows))
    rows["features_crc"] = checksums(records)
    line = b'{"id":"copy-%d","uri":"s3://photos/uploads/copy-%d.jpg","user":"u%d","tags":["place%dx","word%dx"]}'
    details = [line % (n, n, n % 9973, place, n * 7919 % 1009) for n, place in zip(numbers, places, strict=True)]
    return Segment(rows, np.array(details, object), records).sorted()


def perturbed_index(photos, photos_a_place=20):
    writer = IndexWriter(Store(scratch()))
    writer.create(real_features()[0])
    for start in range(0, photos, MAX_ROWS):
        numbers = np.arange(start, min(start + MAX_ROWS, photos))
        entry = writer.store.write_segment(perturbed_segment(numbers, photos_a_place))

        def add(draft, entry=entry):
            draft.segments.append(entry.model_copy(update={"published": draft.version}))
            draft.photos += entry.rows
            return True

        writer.commit(add)
    return writer.store

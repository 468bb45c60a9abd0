"""Large indexes made of real photos' features, mixed and perturbed. They show speed and size, never accuracy.

Copies of a few photos would form tight clusters, which flatter an inverted index. So each place is a blend of two real
photos with noise, no two places are alike, and each of a place's photos has noise of its own.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from geotag.arrays import unit
from geotag.features.extractor import Extractor
from geotag.index.compaction import MAX_ROWS
from geotag.index.layouts import layout_of
from geotag.index.segment import ROW, Segment, checksums, keys_of
from geotag.index.state import NEVER
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.photos.decoding import decode
from tests.benchmarks.common import built_index, query_paths, scratch

# A photo keeps a cosine of about 0.8 to its place, as photos of one landmark do, and 94% of its elements' bits.
PHOTO_NOISE = 0.75
PLACE_NOISE = 0.6
# The newest segments, which a live index has not merged yet.
SMALL_SEGMENTS = (4000, 800, 200)
# Has five private photos, spread over the large segments.
RARE_USER = "rare"


def features_of(paths):
    extractor = Extractor()
    return [extractor.extract(decode(path.read_bytes(), 256 * 196).pixels) for path in paths]


@cache
def real_features():
    """The landmarks references and every second Flickr upload, which borrows a reference's witness vector."""
    store = Store(built_index("landmarks"))
    model = store.latest().model
    stored = np.concatenate([store.read_segment(entry, model)[0].records for entry in store.latest().segments])
    uploads = zip(features_of(query_paths("flickr")[::2]), stored["witness"], strict=False)
    packed = layout_of(model).pack([replace(features, witness=witness) for features, witness in uploads])
    return model, np.concatenate([stored, packed])


@dataclass(frozen=True)
class Collection:
    photos: int
    photos_a_place: int = 20
    is_labeled: bool = False
    """A tenth is then marked private and the rest public. Otherwise, the review of scenes decides."""
    is_slim: bool = False
    """With one patch and no witness, neither of which search reads."""
    is_noise: bool = False
    """Each descriptor is noise alone: the worst case for an inverted index."""

    @cached_property
    def model(self):
        return real_features()[0].model_copy(update={"patches": 1, "witness": None} if self.is_slim else {})

    @cached_property
    def rare_numbers(self):
        return np.arange(5) * (self.photos // 6)

    def write(self):
        writer = IndexWriter(Store(scratch()))
        writer.create(self.model)
        small = self.photos - np.cumsum(SMALL_SEGMENTS[::-1])[::-1]
        for numbers in np.split(np.arange(self.photos), [*range(MAX_ROWS, small[0], MAX_ROWS), *small]):
            entry = writer.store.write_segment(self.segment(numbers))

            def add(draft, entry=entry):
                draft.segments.append(entry.model_copy(update={"published": draft.version}))
                draft.photos += entry.rows
                return True

            writer.commit(add)
        return writer.store

    def segment(self, numbers):
        random, places = np.random.default_rng(numbers[0]), numbers // self.photos_a_place
        rows = np.zeros(len(numbers), ROW)
        rows["key"], rows["until"], rows["accuracy_m"] = keys_of([f"copy-{number}" for number in numbers]), NEVER, 30
        rows["lat"], rows["lon"] = position_of(places) + random.normal(0, 2e-4, (2, len(rows)))
        records = self._records(numbers, places, random)
        rows["features_crc"] = checksums(records)
        details = [self._details(*each) for each in zip(numbers.tolist(), places.tolist(), strict=True)]
        return Segment(rows, np.array(details, object), records).sorted()

    def descriptors(self, places, random):
        """Of new photos of these places."""
        noise = _noise(random.standard_normal((len(places), self.model.dimension), np.float32))
        if self.is_noise:
            return noise
        distinct, which = np.unique(places, return_inverse=True)
        return unit(_places(distinct)[which] + PHOTO_NOISE * noise)

    def _records(self, numbers, places, random):
        real, records = real_features()[1], np.zeros(len(numbers), layout_of(self.model).dtype)
        if not self.is_slim:
            records = real[places % len(real)]
            flips = np.bitwise_and.reduce(random.integers(0, 2**64, (4, 1024, *records["codes"].shape[1:]), np.uint64))
            records["codes"] ^= flips[numbers % 1024]
        records["descriptor"] = self.descriptors(places, random)
        return records

    def _details(self, n, place):
        is_rare = self.is_labeled and n % self.rare_numbers[1] == 0 and n <= self.rare_numbers[-1]
        user = RARE_USER if is_rare else f"u{n % 9973}"
        flag = f',"private":{"true" if is_rare or n % 10 == 3 else "false"}' if self.is_labeled else ""
        about = f'"user":"{user}","tags":["place{place}x","word{n * 7919 % 1009}x"]{flag}'
        return f'{{"id":"copy-{n}","uri":"s3://photos/uploads/copy-{n}.jpg",{about}}}'.encode()


def position_of(places):
    return np.array([places * 0.618034 % 1 * 120 - 60, places * 0.754878 % 1 * 358 - 179])


def perturbed_index(photos, photos_a_place=20):
    return Collection(photos, photos_a_place).write()


def _places(places):
    real = real_features()[1]["descriptor"].astype(np.float32)
    draws = [np.random.default_rng([place, 1]) for place in places]
    others = np.array([draw.random(dtype=np.float32) * real[draw.integers(len(real))] for draw in draws])
    noise = _noise(np.array([draw.standard_normal(real.shape[1], np.float32) for draw in draws]))
    return unit(unit(real[places % len(real)] + others) + PLACE_NOISE * noise)


def _noise(normal):
    """It varies as real descriptors do."""
    return unit(normal @ _spread().T)


@cache
def _spread():
    covariance = np.cov(real_features()[1]["descriptor"].astype(np.float32).T)
    return np.linalg.cholesky(covariance + 1e-7 * np.eye(len(covariance))).astype(np.float32)

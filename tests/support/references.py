"""References with made-up features, for tests of the index that need no model."""

import zlib

import numpy as np

from geotag.arrays import unit
from geotag.geo import Position
from geotag.index.search import Query
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.locating.snapshots import LocalShards
from geotag.records import Details, Elements, FeatureModel, Features, Reference

MODEL = FeatureModel(name="made-up", sha256="ab" * 32, dimension=64, patches=16)


def reference(id, variant=0):
    random = np.random.default_rng([zlib.crc32(id.encode()), variant])
    elements = Elements(random.integers(0, 2**64, (MODEL.patches, 2), np.uint64), 4)
    features = Features(unit(random.normal(size=MODEL.dimension).astype(np.float32)), elements)
    position = Position(random.uniform(-60, 60), random.uniform(-180, 180))
    return Reference(Details(id=id, uri=f"variant-{variant}"), position, features, f"pixels of {id}".encode())


def new_writer(location):
    writer = IndexWriter(Store(location))
    writer.create(MODEL)
    return writer


def put(writer, *ids, variant=0):
    return writer.publish({id: reference(id, variant) for id in ids}, MODEL)


def search(store, descriptor, limit, version=None, shards=1, area=None, viewer=None):
    def run(latest):
        return LocalShards(store, shards)(latest).search(
            Query(descriptor, limit, version or latest.version, area, viewer=viewer)
        )

    return store.with_latest(run)


def visible(store, version=None, shards=1, viewer=None):
    """The user, or else the variant, of each photo that a version shows to the viewer."""
    everything = np.ones(store.require_latest().model.dimension, np.float32)
    hits = search(store, everything, 10_000, version, shards, viewer=viewer)
    return {details.id: details.user or details.uri for details in map(hits.details, range(len(hits)))}

"""A visual vocabulary with Hamming embedding, and the extractor that uses it. No neural network is involved."""

import hashlib
import math

import faiss
import numpy as np
from PIL import Image
from safetensors.numpy import load, save

from geotag.arrays import Array, groups, random_directions
from geotag.errors import SetupError
from geotag.features.rootsift import MAX_KEYPOINTS, SIDE_PIXELS, detect
from geotag.parallel import use_serial_algebra
from geotag.records import ELEMENT_BITS, FeatureModel, Features, Keypoints

MAX_WORDS = 65_536
# What a word needs for its 128 medians to mean something.
DESCRIPTORS_A_WORD = 40
# A query's keypoint takes up to this many words, as in Jégou, Douze and Schmid's runs,
_MAX_ASSIGNMENTS = 10
# each within this multiple of the nearest word's distance.
_ASSIGNMENT_RATIO = 1.2
# Of up to 256. The nearest word is all but always in one of these.
_BRANCHES_SEARCHED = 8


def fit_vocabulary(descriptors: Array) -> bytes:
    """k-means in two levels, since a flat one of this size would take hours."""
    if not len(descriptors):
        raise SetupError("no_photos", "the photos show no keypoints from which to learn a vocabulary")
    count = min(MAX_WORDS, max(1, len(descriptors) // DESCRIPTORS_A_WORD))
    branches = _centres(descriptors, math.isqrt(count))
    members = [rows for rows in groups(faiss.knn(descriptors, branches, 1)[1][:, 0]) if len(rows)]
    spare = (count - len(members)) / len(descriptors)
    words = np.concatenate([_centres(descriptors[rows], 1 + int(len(rows) * spare)) for rows in members])
    word_of = _word_index(branches, words).search(descriptors, 1)[1][:, 0]
    projection = np.linalg.qr(random_directions(128, ELEMENT_BITS))[0].astype(np.float32)
    medians = words @ projection
    for word, rows in enumerate(groups(word_of)):
        if len(rows) > 2:
            medians[word] = np.median(descriptors[rows] @ projection, axis=0)
    return save(
        {"branches": branches, "words": words, "projection": np.ascontiguousarray(projection), "medians": medians}
    )


class SiftExtractor:
    """Safe to call from several threads."""

    area = SIDE_PIXELS**2 * 3 // 4
    glances, witness = (), None

    def __init__(self, vocabulary: bytes) -> None:
        use_serial_algebra()
        tensors, digest = load(vocabulary), hashlib.sha256(vocabulary).hexdigest()
        name = f"RootSIFT with {len(tensors['words'])} words"
        self.model = FeatureModel(name=name, sha256=digest, dimension=0, patches=MAX_KEYPOINTS, kind="rootsift")
        self._index = _word_index(tensors["branches"], tensors["words"])
        self._projection, self._medians = tensors["projection"], tensors["medians"]

    def extract(self, pixels: Image.Image) -> Features:
        frames, descriptors, size = detect(pixels)
        faiss.omp_set_num_threads(1)
        squared, words = self._index.search(descriptors, _MAX_ASSIGNMENTS)
        ranks, owners = np.nonzero(((squared <= _ASSIGNMENT_RATIO**2 * squared[:, :1].clip(min=0)) & (words >= 0)).T)
        bits = (descriptors @ self._projection)[owners] > self._medians[words[owners, ranks]]
        keypoints = Keypoints(frames, words[owners, ranks], np.packbits(bits, axis=1).view("<u8"), owners, size)
        return Features(np.zeros(0, np.float32), keypoints)


def _centres(points: Array, count: int) -> Array:
    means = faiss.Kmeans(points.shape[1], count, niter=12, seed=1, min_points_per_centroid=1)
    means.train(points)
    centres: Array = means.centroids
    return centres


def _word_index(branches: Array, words: Array) -> faiss.Index:
    coarse = faiss.IndexFlatL2(words.shape[1])
    coarse.add(branches)
    index = faiss.IndexIVFFlat(coarse, words.shape[1], len(branches))
    index.add(words)
    index.nprobe = _BRANCHES_SEARCHED
    return index

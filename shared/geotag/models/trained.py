"""Everything that a training produces, and its file."""

import json
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import scipy
from safetensors.numpy import load, save

from geotag.arrays import Array
from geotag.index.state import IndexState, TrainingEntry
from geotag.index.store import Store
from geotag.index.tables import Tables
from geotag.mmlc.classifier import Classifier, TextClassifier
from geotag.mmlc.labelling import BANDWIDTH_M, Geotags
from geotag.models.calibration import Calibration
from geotag.models.landmarks import Landmarks, Members
from geotag.models.sharing import reviewed
from geotag.models.tag_places import TagPlaces
from geotag.models.tag_sources import TagSources
from geotag.models.transforms import Transforms, Whitening

# A larger index is trained on an even sample of this size, which bounds time and memory.
MAX_PHOTOS = 150_000


@dataclass(frozen=True)
class TrainedModels:
    calibration: Calibration
    landmarks: Landmarks = field(default_factory=Landmarks.none)
    transforms: Transforms = field(default_factory=Transforms)
    tag_places: TagPlaces = field(default_factory=TagPlaces.none)
    tag_sources: TagSources = field(default_factory=TagSources.none)

    @classmethod
    def read(cls, store: Store, state: IndexState, default: Calibration) -> "TrainedModels":
        """As they serve. The default serves an index that has not been trained."""
        if state.training is None:
            return cls(default)
        models = cls._stored(store, state, state.training)
        # Named first, since the photos by which a naming knows its landmark may be among those withdrawn.
        return replace(models, landmarks=models.landmarks.named(state.namings))._without(state, state.training)

    @classmethod
    def mended(cls, store: Store, state: IndexState, training: TrainingEntry) -> "TrainedModels":
        """One of the kept trainings, without what has been removed or has turned private since."""
        return cls._stored(store, state, training)._without(state, training)

    def dumps(self) -> bytes:
        text = json.dumps({"labels": self.landmarks.labels, "calibration": self.calibration.model_dump()})
        tensors = {"json": np.frombuffer(text.encode(), np.uint8)}
        tensors |= {
            name: getattr(self.landmarks, name) for name in ("centres", "placed_keys", "placed_at", "misplaced")
        }
        parts: dict[str, Any] = {"tag_places": self.tag_places, "tag_sources": self.tag_sources}
        parts |= {"members": self.landmarks.members, **vars(self.transforms)}
        for name, part in parts.items():
            tensors |= {f"{name}.{each.name}": getattr(part, each.name) for each in fields(part)} if part else {}
        tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
        return save({name: each.view(np.uint8) if name.endswith("keys") else each for name, each in tensors.items()})

    @classmethod
    def loads(cls, data: bytes) -> "TrainedModels":
        tensors = {name: each.view("S16") if name.endswith("keys") else each for name, each in load(data).items()}
        text = json.loads(tensors["json"].tobytes())

        def part(name: str, kind: Any) -> Any:
            """None where the file lacks it."""
            found = {key.partition(".")[2]: each for key, each in tensors.items() if key.startswith(f"{name}.")}
            return kind(**found) if found else None

        placed = tensors["placed_keys"], tensors["placed_at"]
        misplaced = tensors.get("misplaced", np.zeros(0, np.uint64))  # format 1 has none
        return cls(
            Calibration.model_validate(text["calibration"]),
            Landmarks(
                tensors["centres"], text["labels"], *placed, misplaced, part("members", Members) or Members.none()
            ),
            Transforms(
                part("whitening", Whitening), part("classifier", Classifier), part("text_classifier", TextClassifier)
            ),
            part("tag_places", TagPlaces) or TagPlaces.none(),
            part("tag_sources", TagSources) or TagSources.none(),
        )

    @classmethod
    def _stored(cls, store: Store, state: IndexState, training: TrainingEntry) -> "TrainedModels":
        models = cls.loads(store.read_training(training))
        return models if training.has_members else models._from_public_photos(store, state)

    def _without(self, state: IndexState, training: TrainingEntry) -> "TrainedModels":
        since = [bytes.fromhex(key) for key, version in state.withdrawn.items() if version > training.data_version]
        if not (since and training.has_members):
            return self
        keys, places, text = np.array(since, "S16"), self.tag_places, self.transforms.text_classifier
        sources = self.tag_sources.without(keys)
        return TrainedModels(
            self.calibration,
            self.landmarks.without(keys),
            replace(
                self.transforms,
                text_classifier=text and TextClassifier(*sources.restrict(text.vocabulary, text.weights)),
            ),
            TagPlaces(*sources.restrict(places.vocabulary, places.points, places.radii_m)),
            sources,
        )

    def _from_public_photos(self, store: Store, state: IndexState) -> "TrainedModels":
        """An older training named landmarks from private photos too, so they are found again, without any features."""
        table = Tables(store).of(reviewed(store, state))
        rows = np.flatnonzero(table.is_live & table.is_public)
        rows = np.sort(rows[np.argsort(table.rows["key"][rows])[:MAX_PHOTOS]])
        order = np.argsort(table.rows["key"][rows])
        keys = table.rows["key"][rows][order]
        photos = Geotags.of(table.points[rows], table.rows["accuracy_m"][rows], list(table.details(rows))).take(order)
        misplaced = self.landmarks.is_misplaced(keys, photos.points)
        landmarks, _ = Landmarks.discover(keys, photos, misplaced, state.landmark_users)
        classifier = self.transforms.classifier and _renumbered(
            self.transforms.classifier, self.landmarks.centres, landmarks.centres
        )
        return TrainedModels(self.calibration, landmarks, Transforms(self.transforms.whitening, classifier))


def _renumbered(classifier: Classifier, before: Array, after: Array) -> Classifier | None:
    """For landmarks that were found again, given the centres before and after."""
    distances, nearest = scipy.spatial.KDTree(before[: len(classifier.knows)]).query(after)
    knows = classifier.knows[nearest] & (distances <= BANDWIDTH_M)
    return (
        replace(classifier, weights=classifier.weights[nearest] * knows[:, None], knows=knows) if knows.any() else None
    )

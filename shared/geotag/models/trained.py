"""Everything that a training produces, and its file."""

import json
from dataclasses import dataclass, field

import numpy as np
from safetensors.numpy import load, save

from geotag.index.state import IndexState
from geotag.index.store import Store
from geotag.mmlc.classifier import Classifier
from geotag.models.calibration import Calibration
from geotag.models.landmarks import Landmarks
from geotag.models.transforms import Transforms, Whitening


@dataclass(frozen=True)
class TrainedModels:
    calibration: Calibration
    landmarks: Landmarks = field(default_factory=Landmarks.none)
    transforms: Transforms = field(default_factory=Transforms)

    @classmethod
    def read(cls, store: Store, state: IndexState, default: Calibration) -> "TrainedModels":
        """The default serves an index that has not been trained."""
        return cls.loads(store.read_training(state.training)) if state.training else cls(default)

    def dumps(self) -> bytes:
        text = json.dumps({"labels": self.landmarks.labels, "calibration": self.calibration.model_dump()})
        tensors = {
            "json": np.frombuffer(text.encode(), np.uint8),
            "centres": self.landmarks.centres,
            "placed_keys": np.frombuffer(self.landmarks.placed_keys.tobytes(), np.uint8),
            "placed_at": self.landmarks.placed_at,
            "misplaced": self.landmarks.misplaced,
        }
        for name, part in vars(self.transforms).items():
            tensors |= {f"{name}.{key}": value for key, value in vars(part).items()} if part else {}
        return save({name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()})

    @classmethod
    def loads(cls, data: bytes) -> "TrainedModels":
        tensors = load(data)
        text = json.loads(tensors["json"].tobytes())
        whitening, classifier = (
            {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
            for prefix in ("whitening.", "classifier.")
        )
        misplaced = tensors.get("misplaced", np.zeros(0, np.uint64))  # format 1 has none
        return cls(
            Calibration.model_validate(text["calibration"]),
            Landmarks(
                tensors["centres"], text["labels"], tensors["placed_keys"].view("S16"), tensors["placed_at"], misplaced
            ),
            Transforms(Whitening(**whitening) if whitening else None, Classifier(**classifier) if classifier else None),
        )

"""What an operator can choose about a training."""

from dataclasses import dataclass
from importlib import import_module
from typing import Literal

from geotag.options import LANDMARK_USERS


@dataclass(frozen=True)
class TrainingOptions:
    landmark_users: int = LANDMARK_USERS
    text: Literal["indicators", "codes", "none"] = "indicators"
    word_model: str = "Xenova/all-MiniLM-L6-v2"
    refinement: bool = True
    grid: bool = False

    def __post_init__(self) -> None:
        if self.text == "codes":  # a missing extra would otherwise show only once the index has grown enough tags
            import_module("geotag.features.words")

"""Spending on a photo what it needs: a glance, then a close look where that leaves doubt, then another way up."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from PIL import Image

from geotag.geo import Area
from geotag.locating.calibration import Calibration, Method
from geotag.locating.estimate import Estimate, estimate
from geotag.locating.extractors import AnyExtractor
from geotag.locating.retrieval import Blindfold, Searcher, with_copies
from geotag.locating.shortlist import Shortlist
from geotag.records import Features

DEFAULT_THRESHOLD = 0.8
# From below this, a close look lifts few photos to the threshold.
_HOPELESS = 0.15
# Confidence is calibrated on full features, so a glance must clear the threshold with room to spare.
_SURE_AT_A_GLANCE = 0.9


@dataclass(frozen=True)
class Look:
    """One comparison of a photo with the index."""

    pixels: Image.Image
    shortlist: Shortlist
    calibration: Calibration
    guess: Estimate
    close: Shortlist | None = None
    """Behind a blindfolded glance: that of the full features, by which the other methods are judged."""


class Stopwatch(defaultdict[str, float]):
    """Seconds by stage."""

    def __init__(self) -> None:
        super().__init__(float)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self[stage] += time.perf_counter() - started


@dataclass(frozen=True)
class Looker:
    extractor: AnyExtractor
    searcher: Searcher
    calibration: Calibration
    method: Method
    threshold: float
    near: Area | None = None
    blindfold: Blindfold | None = None
    seconds: Stopwatch = field(default_factory=Stopwatch)

    def any_way_up(self, pixels: Image.Image) -> Look:
        look = self.upright(pixels)
        if look.guess.confidence < self.threshold and (turn := look.shortlist.turn_to_upright()):
            turned = self.upright(pixels.rotate(turn, expand=True))
            # A second try is a second chance to be fooled, so it counts only when it settles the matter.
            return turned if turned.guess.confidence >= self.threshold else look
        return look

    def upright(self, pixels: Image.Image) -> Look:
        blindfold, close, ahead = self.blindfold, None, Stopwatch()
        if blindfold:  # only the full features tell a copy from another photo of the place
            with ahead.timing("features"):
                close = self.extractor.extract(pixels)
            blindfold = with_copies(blindfold, close, self.searcher)
        with self.seconds.timing("features"):
            glance = self.extractor.glance(pixels) if self.method == "fused" and self.searcher.tuning.glance else None
        if glance and self._settles(look := self._compare(pixels, glance, blindfold)):
            return replace(look, close=Shortlist(close, self.searcher, self.near, blindfold)) if close else look
        self.seconds["features"] += ahead["features"]
        with self.seconds.timing("features"):
            close = close or self.extractor.extract(pixels)
        return self._compare(pixels, close, blindfold)

    def _settles(self, look: Look) -> bool:
        guess = look.guess
        if guess.confidence >= max(self.threshold, _SURE_AT_A_GLANCE):
            return not guess.is_torn
        return guess.confidence < min(self.threshold, _HOPELESS)

    def _compare(self, pixels: Image.Image, features: Features, blindfold: Blindfold | None) -> Look:
        with self.seconds.timing("search"):
            shortlist = Shortlist(features, self.searcher, self.near, blindfold)
        with self.seconds.timing("verify"):
            return Look(pixels, shortlist, self.calibration, estimate(shortlist, self.calibration, self.method))

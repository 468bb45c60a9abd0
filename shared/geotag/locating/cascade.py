"""Spending on a photo what it needs: glances, the full pass unless they turn it away, then another way up."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from PIL import Image

from geotag.locating.decision import Estimate
from geotag.locating.gates import Gates
from geotag.locating.presets.base import AnyExtractor
from geotag.records import Features

Pass = tuple[Image.Image, Callable[[Image.Image], Features]]


@dataclass(frozen=True)
class Attempt:
    """One comparison of a photo with the index."""

    pixels: Image.Image
    estimate: Estimate


class Cascade:
    """Names each pass to make. The caller records what it found before asking for the next."""

    def __init__(self, extractor: AnyExtractor, threshold: float, gates: Gates, *, may_turn: bool) -> None:
        self._extractor, self._threshold, self._gates, self._may_turn = extractor, threshold, gates, may_turn
        self.answer: Attempt
        self.turn = 0
        """Degrees anticlockwise by which the present pass's pixels are turned."""

    def passes(self, pixels: Image.Image) -> Iterator[Pass]:
        yield from self._glances_then_full_pass(pixels)
        upright, verification = self.answer, self.answer.estimate.verification
        if self._may_turn and upright.estimate.confidence < self._threshold:
            if turn := verification.shortlist.searcher.preset.turn_to_upright(verification):
                self.turn = turn
                yield from self._glances_then_full_pass(pixels.rotate(turn, expand=True))
            # A second try is a second chance to be fooled, so it counts only when it settles the matter.
            if self.answer.estimate.confidence < self._threshold:
                self.answer = upright

    def record(self, attempt: Attempt) -> None:
        self.answer = attempt

    def _glances_then_full_pass(self, pixels: Image.Image) -> Iterator[Pass]:
        for glance, gate in zip(self._extractor.glances, self._gates.glances, strict=False):
            yield pixels, glance
            if self.answer.estimate.confidence < gate:
                return
            if self.answer.estimate.confidence >= self._gates.promising:
                break
        yield pixels, self._extractor.extract

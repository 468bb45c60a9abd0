"""Two runs of the same photos: what changed, and whether it is more than chance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array
from geotag.errors import SetupError
from geotag.evaluation.figures import Answers, scorable
from geotag.evaluation.runs import EvaluatedResult
from geotag.options import PLACE_M

_RESAMPLES = 2000
_FIGURES = ("hit_rate", "published_precision", "published_recall")


@dataclass(frozen=True)
class Difference:
    """In percent, with a 95% interval from resampling the photos."""

    figure: str
    before: float
    after: float
    difference: float
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    queries: int
    radius_m: float
    differences: list[Difference]
    changed: list[dict[str, str]]

    def is_worse(self, tolerance: float) -> bool:
        return any(each.high < -tolerance for each in self.differences)


def compare(
    before: Sequence[EvaluatedResult], after: Sequence[EvaluatedResult], radius_m: float = PLACE_M
) -> Comparison:
    runs = [sorted(scorable(run), key=lambda query: query.id) for run in (before, after)]
    ids = [[query.id for query in run] for run in runs]
    if ids[0] != ids[1] or not ids[0]:
        apart = len(set(ids[0]) ^ set(ids[1]))
        raise SetupError("bad_run", f"the runs must hold the same photos with a truth; {apart} are in only one of them")
    tallies = np.stack([_tally(run, radius_m) for run in runs], axis=1)
    # Photos fall into a few patterns, so a resample is one multinomial draw, however many photos there are.
    patterns, counts = np.unique(tallies, axis=0, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(tallies), counts / len(tallies), _RESAMPLES)
    actual, resampled = _shares(tallies.sum(axis=0)), _shares(np.tensordot(draws, patterns, 1))
    bounds = np.percentile(resampled[:, 1] - resampled[:, 0], [2.5, 97.5], axis=0)
    table = np.vstack([actual, actual[1] - actual[0], bounds]).round(2).T.tolist()
    verdicts = np.where(tallies[..., 2], np.where(tallies[..., 1], "right", "wrong"), "unlocated")
    changed = [
        {"id": id, "before": a, "after": b} for id, (a, b) in zip(ids[0], verdicts.tolist(), strict=True) if a != b
    ]
    return Comparison(
        len(tallies), radius_m, [Difference(name, *row) for name, row in zip(_FIGURES, table, strict=True)], changed
    )


def _tally(run: Sequence[EvaluatedResult], radius_m: float) -> Array:
    """(queries, 4): hit, published and right, published, locatable."""
    answers, published = Answers.of(run), np.array([query.location is not None for query in run])
    hit = answers.errors_m[:, 0] < radius_m
    return np.stack([hit, hit & published, published, answers.locatable], axis=1).astype(int)


def _shares(sums: Array) -> Array:
    shares: Array = 100 * sums[..., [0, 1, 1]] / np.maximum(sums[..., [3, 2, 3]], 1)
    return shares

"""The figures of a run. Shares are in percent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from geotag.arrays import Array
from geotag.cities import country_at
from geotag.evaluation.runs import LOWEST_THRESHOLD, EvaluatedResult
from geotag.geo import Position, metres, to_points
from geotag.mmlc.tags import tag_key
from geotag.options import METHODS, PLACE_M, Method
from geotag.words.reading import CITY_M

RADII_M = (25, 100, 1000, 25_000, 200_000, 750_000, 2_500_000)
TOP_N = (1, 3, 5)
OUTCOMES = ("right_pins", "wrong_pins", "misses", "rightly_unlocated")
_PRECISION_AT = (1, 5, 10, 20)
# Closer together towards 1, where operators choose.
_THRESHOLDS = (LOWEST_THRESHOLD, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_CURVE_POINTS = 100


def scorable(run: Sequence[EvaluatedResult]) -> list[EvaluatedResult]:
    """Each id once, where there is a truth or the place is known to be absent."""
    latest = {query.id: query for query in run}.values()
    return [query for query in latest if query.evaluation.is_scorable]


def threshold_of(run: Sequence[EvaluatedResult]) -> float | None:
    """None where the run does not record it, or joins runs that differ in it."""
    thresholds = {query.evaluation.setup.threshold for query in run if query.evaluation.setup}
    return thresholds.pop() if len(thresholds) == 1 else None


@dataclass(frozen=True)
class Answers:
    """One method's, a row a query."""

    locatable: Array
    errors_m: Array
    """(queries, candidates); infinite where there is no candidate or none can be right."""
    confidences: Array
    guessed: Array

    @classmethod
    def of(cls, run: Sequence[EvaluatedResult], method: Method | None = None) -> Self:
        """Without a method, those of the results themselves."""
        errors, confidences, guessed = (
            np.full((len(run), max(TOP_N)), np.inf),
            np.zeros(len(run)),
            np.zeros(len(run), bool),
        )
        for row, query in enumerate(run):
            truth, found = query.evaluation.truth, list[float | None]()
            if method is None:
                found = [truth and float(metres(to_points(c.lat, c.lon), to_points(*truth))) for c in query.candidates]
                confidences[row] = query.confidence
            elif guess := query.evaluation.methods.get(method):
                found, confidences[row] = guess.errors_m, guess.confidence
            guessed[row] = bool(found)
            if query.evaluation.is_locatable:
                errors[row, : len(found)] = found[: max(TOP_N)]
        return cls(np.array([query.evaluation.is_locatable for query in run], bool), errors, confidences, guessed)

    def hit_rate(self, radius_m: float, top: int = 1) -> float | None:
        return percent((self.errors_m[:, :top].min(axis=1) < radius_m).sum(), self.locatable.sum())

    def curve(self, radius_m: float) -> tuple[Array, Array]:
        """The answers kept, and the right ones among them, at each threshold from the highest down."""
        confidences, right = self.confidences[self.guessed], self.errors_m[self.guessed, 0] < radius_m
        order = np.argsort(-confidences, kind="stable")
        last_of_a_tie = np.diff(confidences[order], append=-1) != 0
        return np.flatnonzero(last_of_a_tie) + 1, np.cumsum(right[order])[last_of_a_tie]

    def summary(self, radius_m: float) -> dict[str, Any]:
        kept, right = self.curve(radius_m)
        return {
            "hit_rate": self.hit_rate(radius_m),
            "median_error_m": _median(self.errors_m[self.locatable, 0]),
            "recall_at_99_precision": percent(right[right >= 0.99 * kept].max(initial=0), self.locatable.sum()),
        }

    def details(self, radius_m: float) -> dict[str, Any]:
        kept, right = self.curve(radius_m)
        shown = np.unique(np.linspace(0, len(kept) - 1, min(len(kept), _CURVE_POINTS)).astype(int))
        bins = self._reliability()
        gap = sum(each["queries"] * abs(each["confidence"] - each["right"]) for each in bins)
        return {
            "hit_rates": {
                f"HR@{top}": {str(radius): self.hit_rate(radius, top) for radius in RADII_M} for top in TOP_N
            },
            "recall_and_precision": [
                (percent(right[at], self.locatable.sum()), percent(right[at], kept[at])) for at in shown
            ],
            "calibration": bins,
            "calibration_error": round(gap / self.guessed.sum(), 1) if bins else None,
        }

    def _reliability(self) -> list[dict[str, Any]]:
        """Confidence against the share that is within 1 km, which is what it promises."""
        confidences, right = self.confidences[self.guessed], self.errors_m[self.guessed, 0] < PLACE_M
        tenths = np.minimum(confidences * 10, 9).astype(int)
        bins = [tenths == tenth for tenth in np.unique(tenths)]
        return [
            {
                "queries": int(rows.sum()),
                "confidence": percent(confidences[rows].mean(), 1),
                "right": percent(right[rows].mean(), 1),
            }
            for rows in bins
        ]


def headline(run: Sequence[EvaluatedResult], radius_m: float) -> dict[str, Any]:
    """What a user gets."""
    answers = Answers.of(run)
    published = [(query, error) for query, error in zip(run, answers.errors_m[:, 0], strict=True) if query.location]
    radii = np.array([query.location.radius_m for query in run if query.location])
    errors = np.array([error for _, error in published])
    named = [
        tag_key(query.landmark.label if query.landmark else "") == tag_key(query.evaluation.landmark)
        for query, _ in published
        if query.evaluation.landmark and query.evaluation.is_locatable
    ]
    return {
        "queries": len(run),
        "radius_m": radius_m,
        **answers.summary(radius_m),
        "published_precision": percent((errors < radius_m).sum(), len(errors)),
        "published_within_1_km": percent((errors < PLACE_M).sum(), len(errors)),
        "published_recall": percent((errors < radius_m).sum(), answers.locatable.sum()),
        "published_share": percent(len(errors), len(run)),
        "inside_own_radius": percent((errors <= radii).sum(), len(errors)),
        "median_radius_m": _median(radii),
        "landmark_named_right": percent(sum(named), len(named)),
        **regions(run),
    }


def regions(run: Sequence[EvaluatedResult]) -> dict[str, float | None]:
    """A pin names a city too. One at sea has no country to be right or wrong about."""
    cities, countries = [], []
    for query in run:
        if not (truth := query.evaluation.truth):
            continue
        if (at := query.location or query.region) and at.lat is not None and at.lon is not None:
            cities.append(metres(to_points(at.lat, at.lon), to_points(*truth)) < CITY_M)
        elif query.region and (country := country_at(Position(*truth))):
            countries.append(query.region.country == country)
    with_truth = sum(bool(query.evaluation.truth) for query in run)
    return {
        "right_city_share": percent(sum(cities), with_truth),
        "city_precision": percent(sum(cities), len(cities)),
        "right_country_only_share": percent(sum(countries), with_truth),
        "country_only_precision": percent(sum(countries), len(countries)),
    }


def verdicts(run: Sequence[EvaluatedResult], is_right: ArrayLike, is_published: ArrayLike) -> list[str]:
    """Which of the OUTCOMES each photo has."""
    is_indexed = [query.evaluation.is_of_indexed_place for query in run]
    with_pin = np.where(is_right, "right_pins", "wrong_pins")
    return list(np.where(is_published, with_pin, np.where(is_indexed, "misses", "rightly_unlocated")).tolist())


def by_threshold(run: Sequence[EvaluatedResult], radius_m: float) -> list[dict[str, Any]]:
    """The photos with each outcome, as the run's confidences give them at the usual thresholds and at its own."""
    answers, in_use, rows = Answers.of(run), threshold_of(run), []
    for threshold in sorted({*_THRESHOLDS} if in_use is None else {*_THRESHOLDS, in_use}):
        ends = verdicts(run, answers.errors_m[:, 0] < radius_m, answers.guessed & (answers.confidences >= threshold))
        rows.append({"threshold": threshold, **{outcome: ends.count(outcome) for outcome in OUTCOMES}})
    return rows


def figures(whole_run: Sequence[EvaluatedResult], radius_m: float = PLACE_M) -> dict[str, Any]:
    run = scorable(whole_run)
    result = {"threshold": threshold_of(run), **headline(run, radius_m), "by_threshold": by_threshold(run, radius_m)}
    result["without_truth"] = len({query.id for query in whole_run}) - len(run)
    result["failed"] = sum(query.status == "failed" for query in whole_run)
    if not any(query.evaluation.kind for query in run):
        distances = [query.evaluation.nearest_reference_m for query in run]
        covered = [query for query, far in zip(run, distances, strict=True) if far is not None and far < radius_m]
        result["with_a_reference_in_radius"] = headline(covered, radius_m)
    methods = {method: Answers.of(run, method) for method in METHODS}
    result["methods"] = {name: each.summary(radius_m) | each.details(radius_m) for name, each in methods.items()}
    evaluations = [query.evaluation for query in run if query.evaluation.relevant and query.evaluation.is_locatable]
    result["retrieval"] = retrieval([(each.relevant_ranks, each.relevant) for each in evaluations])
    timed = [query.evaluation.seconds for query in whole_run if query.evaluation.seconds]
    stages = dict.fromkeys(stage for seconds in timed for stage in seconds)
    result["mean_ms"] = {
        stage: round(1000 * sum(each.get(stage, 0) for each in timed) / len(timed), 2) for stage in stages
    }
    return result


def retrieval(queries: Sequence[tuple[Sequence[int], int]]) -> dict[str, float | None]:
    """From each query's ranks of relevant photos, and the number that exist. MMLC's Eq. 28 divides by those found."""
    sums = [sum(found / rank for found, rank in enumerate(ranks, 1)) for ranks, _ in queries]
    pairs = list(zip(sums, queries, strict=True))
    return {
        "map": percent(sum(total / relevant for total, (_, relevant) in pairs), len(queries)),
        "map_of_those_found": percent(sum(total / max(1, len(ranks)) for total, (ranks, _) in pairs), len(queries)),
        **{
            f"precision_at_{n}": percent(sum(r <= n for ranks, _ in queries for r in ranks), n * len(queries))
            for n in _PRECISION_AT
        },
    }


def percent(part: Any, whole: Any) -> float | None:
    return round(100 * float(part) / float(whole), 1) if whole else None


def _median(values: Array) -> float | None:
    return round(float(middle), 1) if len(values) and np.isfinite(middle := np.median(values)) else None

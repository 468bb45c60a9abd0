import numpy as np
import pytest

from geotag.errors import SetupError
from geotag.evaluation.comparison import compare
from geotag.evaluation.figures import figures, retrieval
from geotag.evaluation.runs import EvaluatedResult, Evaluation, Guess
from geotag.results import Candidate, Landmark, Location

DEGREES_A_METRE = 1 / 111_194.93


def query(id, error_m, confidence, kind="indexed", label="Tower", **evaluation):
    lat = 10 + error_m * DEGREES_A_METRE
    evaluation = Evaluation(truth=(10, 20), kind=kind, landmark="tower", **evaluation)
    evaluation.methods["fused"] = Guess(confidence=confidence, errors_m=[error_m, 5])
    candidates = [Candidate(lat=lat, lon=20, confidence=confidence, references=[])]
    evaluated = EvaluatedResult(
        id=str(id), status="unlocated", confidence=confidence, candidates=candidates, evaluation=evaluation
    )
    if confidence >= 0.8:
        evaluated.status, evaluated.location = "located", Location(lat=lat, lon=20, radius_m=50)
        evaluated.landmark = Landmark(label=label, score=1)
    return evaluated


def test_figures_worked_by_hand():
    run = [
        query("a", 10, 0.99),
        query("b", 100, 0.95, label="Other"),
        query("c", 10, 0.9, kind="unindexed"),
        query("d", 20, 0.5),
        query("e", 30_000, 0.1),
    ]
    found = figures(run)
    expected = {"hit_rate": 75, "median_error_m": 60, "recall_at_99_precision": 50, "published_precision": 66.7}
    expected |= {"published_recall": 50, "published_share": 60, "inside_own_radius": 33.3, "landmark_named_right": 50}
    assert {name: found[name] for name in expected} == expected
    fused = found["methods"]["fused"]
    assert [fused["hit_rates"]["HR@1"][radius] for radius in ("25", "1000", "200000")] == [50, 75, 100]
    assert fused["hit_rates"]["HR@3"]["25"] == 100
    assert fused["calibration"][-1] == {"queries": 3, "confidence": 94.7, "right": 66.7}


def test_no_threshold_parts_equal_confidences():
    assert figures([query("a", 10, 0.9), query("b", 5000, 0.9)])["recall_at_99_precision"] == 0


def test_without_kinds_the_queries_with_a_reference_in_the_radius_are_also_counted_apart():
    found = figures(
        [query("a", 10, 0.9, None, nearest_reference_m=5), query("b", 90, 0.9, None, nearest_reference_m=80)]
    )
    assert (found["radius_m"], found["hit_rate"], found["with_a_reference_in_radius"]["hit_rate"]) == (25, 50, 100)


def test_average_precision_by_hand():
    found = retrieval([([1, 3], 4)])
    assert (found["map"], found["map_of_those_found"], found["precision_at_5"]) == (41.7, 83.3, 40)


def test_a_comparison_tells_a_real_loss_from_chance():
    before = [query(number, 10, 0.9) for number in range(200)]
    assert not compare(before, [query(0, 5000, 0.9), *before[1:]]).is_worse(0)
    comparison = compare(before, [*(query(number, 10, 0.5) for number in range(20)), *before[20:]])
    recall = comparison.differences[2]
    half_width = 196 * np.sqrt(0.1 * 0.9 / 200)
    assert (recall.difference, recall.low, recall.high) == pytest.approx(
        (-10, -10 - half_width, -10 + half_width), abs=0.7
    )
    assert (comparison.is_worse(0), comparison.is_worse(10)) == (True, False)
    assert comparison.changed[0] == {"id": "0", "before": "right", "after": "unlocated"}
    with pytest.raises(SetupError, match="same photos"):
        compare(before, before[1:])

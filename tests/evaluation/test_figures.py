import numpy as np
import pytest

from geotag.errors import SetupError
from geotag.evaluation.comparison import compare
from geotag.evaluation.figures import figures, retrieval
from geotag.evaluation.rejudging import at_threshold
from geotag.evaluation.wording import confidence_text, in_a_thousand
from tests.support.runs import query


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
        [query("a", 10, 0.9, None, nearest_reference_m=5), query("b", 90, 0.9, None, nearest_reference_m=80)], 25
    )
    assert (found["radius_m"], found["hit_rate"], found["with_a_reference_in_radius"]["hit_rate"]) == (25, 50, 100)


@pytest.mark.parametrize("kind", [None, "indexed"])
def test_right_means_within_1_km_with_kinds_or_without(kind):
    run = [query("a", 900, 0.9, kind), query("b", 1100, 0.9, kind)]
    assert (figures(run)["radius_m"], figures(run)["published_precision"]) == (1000, 50)
    assert (compare(run, run).radius_m, compare(run, run).differences[1].after) == (1000, 50)


def test_outcomes_by_threshold_worked_by_hand():
    run = [
        query("right", 10, 0.9),
        query("on the threshold", 10, 0.8),
        query("wrong", 10, 0.85, "unindexed"),
        query("near a reference", 10, 0.5, None, nearest_reference_m=900),
        query("far from all", 9000, 0.4, None, nearest_reference_m=1100),
    ]
    rows = {row.pop("threshold"): list(row.values()) for row in figures(run)["by_threshold"]}
    assert (rows[0.3], rows[0.8], rows[0.99]) == ([3, 2, 0, 0], [2, 1, 1, 1], [0, 0, 3, 2])


def test_a_run_is_judged_at_another_threshold_and_back():
    unsure = query("a", 10, 0.5)
    lowered = at_threshold(unsure, 0.45)
    assert (lowered.status, lowered.location.radius_m, lowered.landmark.label) == ("located", 50, "Tower")
    found = figures([lowered])
    assert (found["threshold"], found["published_recall"], found["by_threshold"][1]["threshold"]) == (0.45, 100, 0.45)
    assert at_threshold(lowered, 0.8) == unsure


def test_a_run_that_records_no_threshold_claims_none_and_cannot_be_given_one():
    old = query("a", 10, 0.5)
    old.evaluation.setup = old.evaluation.pin = None
    assert figures([old])["threshold"] is None
    with pytest.raises(SetupError, match="records too little"):
        at_threshold(old, 0.3)


def test_rounding_hides_neither_a_rare_outcome_nor_a_guess_under_the_threshold():
    assert [in_a_thousand(count, 50_000) for count in (0, 1, 498, 50_000)] == ["0", "0.02", "10", "1,000"]
    assert [confidence_text(confidence) for confidence in (0.79996, 0.57)] == ["0.799", "0.570"]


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

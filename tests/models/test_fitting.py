import numpy as np
import pytest

from geotag.arrays import unit
from geotag.geo import to_points
from geotag.models.calibration import Calibration
from geotag.models.fitting import excess_bias, fit_radius
from geotag.models.logit import BIAS, Example, probabilities
from geotag.models.spots import Viewpoints, find_spot
from geotag.training.bursts import thinned

WEIGHTS = {BIAS: -1.0, "a": 2.0}


def examples_of(bias, seed, count=2000):
    random, made = np.random.default_rng(seed), []
    for _ in range(count):
        chances = probabilities(evidence := {"a": random.normal(size=2)}, WEIGHTS | {BIAS: bias})
        made.append(Example(evidence, random.multinomial(1, [*chances, 1 - chances.sum()])[:-1].astype(float)))
    return made


@pytest.mark.parametrize("seed", range(3))
def test_trials_lower_a_bias_that_is_too_high_and_never_raise_one(seed):
    assert excess_bias(WEIGHTS, examples_of(-3, seed)) == pytest.approx(2, abs=0.4)
    assert excess_bias(WEIGHTS, examples_of(2, seed)) == excess_bias(WEIGHTS, []) == 0


def viewpoints(*east_m, scores):
    points = to_points(np.zeros(len(east_m)), np.array(east_m) / 111_195)
    return Viewpoints(np.arange(len(points)), points, np.full(len(points), 30.0), {"a": np.array(scores, float)})


def test_the_spread_widens_where_viewpoints_disagree_and_the_pin_stays_at_one_of_them():
    agreeing, torn = (find_spot(viewpoints(0, 5, far, scores=[0, 0, 0]), {"a": 1}, 25) for far in (10, 400))
    assert agreeing.spread_m < 25 < 400 < torn.spread_m
    assert np.linalg.norm(torn.point - to_points(0, 0)) < 5


def test_the_fitted_radius_holds_nine_truths_in_ten():
    random, calibration = np.random.default_rng(0), Calibration(places={}, spots={"a": 1}, radius_factor=1)
    errors_m, alone = random.exponential(60, (2, 1000)), viewpoints(0, scores=[0])
    factor = fit_radius([(alone, to_points(0, error / 111_195)) for error in errors_m[0]], calibration)
    assert np.mean(errors_m[1] <= factor * find_spot(alone, {"a": 1}, 15).spread_m) == pytest.approx(0.91, abs=0.03)


def test_thinning_keeps_ten_of_a_view_at_each_place_and_every_other_photo():
    random = np.random.default_rng(0)
    burst, others = unit(np.ones(64) + 0.1 * random.normal(size=(2000, 64))), unit(random.normal(size=(50, 64)))
    kept = thinned(np.vstack([burst, others]), to_points([10] * 1000 + [20] * 1000 + [10] * 50, np.zeros(2050)))
    assert (kept[:1000].sum(), kept[1000:2000].sum(), kept[2000:].sum()) == (10, 10, 50)

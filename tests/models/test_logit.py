import numpy as np
import pytest

from geotag.models.logit import BIAS, Example, fit, probabilities


def test_probabilities_by_hand():
    evidence = {"a": np.log([2.0, 1.0])}
    assert probabilities(evidence, {BIAS: 0, "a": 1}) == pytest.approx([0.5, 0.25])
    assert probabilities(evidence, {"a": 1}) == pytest.approx([2 / 3, 1 / 3])
    assert probabilities(evidence, {"a": 1}, np.array([1, 2])) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("seed", range(3))
def test_fitting_recovers_the_weights_that_made_the_choices(seed):
    random, truth, examples = np.random.default_rng(seed), {BIAS: -1.0, "a": 1.5, "b": 0.5}, []
    for count in random.integers(1, 5, 3000):
        evidence = {"a": random.normal(size=count), "b": random.normal(size=count) * 2}
        chances = probabilities(evidence, truth)
        examples.append(Example(evidence, random.multinomial(1, [*chances, 1 - chances.sum()])[:-1].astype(float)))
    assert fit(examples, dict.fromkeys(truth, 0.0), 1) == pytest.approx(truth, abs=0.2)


def test_evidence_is_never_turned_against_an_alternative():
    contrary = [Example({"a": np.array([1.0, 0.0])}, np.array([0.0, 1.0]))] * 100
    assert fit(contrary, {"a": 2.0}, 1)["a"] == pytest.approx(0.5)

"""Regions from real tags, cross-validated by photographer. It then fits the shipped weights on all of them."""

import csv
import json
from collections import Counter

import numpy as np
from scipy.optimize import minimize

from geotag.cities import country_at
from geotag.geo import Position, metres, to_points
from geotag.models.logit import BIAS
from geotag.models.tag_places import TagPlaces
from geotag.words.reading import AREA_M, CITY_M, REGION_THRESHOLD, WEIGHTS, Reading
from tests.benchmarks.common import report
from tests.support.shared_data import PHOTOS

FOLDS = 5
# These photos were collected by their places' names, and so show too seldom what an ordinary word costs. Each weight is
# drawn towards what we expect of it, with a standard deviation of a half.
PULL = 4.0
PLACE_PRIOR = {
    "people": 0.5,
    "metropolis": 0.5,
    "fame": 2,
    "sight": 1.5,
    "wide": -3,
    "other_spelling": -1.5,
    "part": -0.7,
    "short": -1.5,
    "common": -2.5,
    "english_word": -1.5,
    "names_a_country": -4,
    "city_state": 4,
    "spelt_as_a_word": -4,
    "names_a_state": -3,
    "names_its_province": -0.3,
    "in_country": 1.5,
    "other_country": -3.5,
    "in_state": 2.5,
    "other_state": -3.5,
    "supported": 1.5,
    "borrowed": -3,
    "lesser_namesake": -1.5,
    "common_in_country": 1,
    "sight_elsewhere": -2,
    "out_of_town": -1.5,
    BIAS: 0.5,
}
PRIORS = {
    "city": PLACE_PRIOR,
    "area": PLACE_PRIOR | {"sight": 2.5, "wide": 0, "sight_elsewhere": -0.5, "out_of_town": 0, BIAS: 1},
    "country": {
        "named": 6,
        "named_in_part": -1,
        "homonym": -3,
        "province": 1.5,
        "state": 4,
        "places": 2,
        "sure_places": 1.2,
        BIAS: -3,
    },
}


def uploads():
    with (PHOTOS / "flickr" / "queries.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [(row["user"], row["tags"].split(";"), Position(float(row["lat"]), float(row["lon"]))) for row in rows]


def read(tags, weights):
    return Reading(tags, None, TagPlaces.none(), weights)


def solve(prior, examples):
    """Each example has its candidates' evidence, which of them are right, and its weight."""
    owners = np.repeat(np.arange(len(examples)), [len(right) for _, right, _ in examples])
    table = np.vstack(
        [np.transpose([found.get(name, np.ones(len(right))) for name in prior]) for found, right, _ in examples]
    )
    right, importance = np.concatenate([each[1] for each in examples]), np.array([each[2] for each in examples])
    start = np.array(list(prior.values()), float)

    def objective(weights):
        odds = np.exp(table @ weights)
        total, good = 1 + np.bincount(owners, odds), np.bincount(owners, odds * right)
        good[good == 0] = 1  # "none of these" is right
        slope = (importance[owners] * odds * (1 / total[owners] - right / good[owners])) @ table
        return importance @ np.log(total / good) + PULL * np.square(weights - start).sum() / 2, slope + PULL * (
            weights - start
        )

    return dict(zip(prior, minimize(objective, start, jac=True).x.round(3).tolist(), strict=True))


def fitted(rows):
    """One photographer's albums repeat their tags, so their photos count as the square root of their number."""
    counts, weights = Counter(user for user, _, _ in rows), dict(PRIORS)
    readings = [(read(tags, weights), truth, counts[user] ** -0.5) for user, tags, truth in rows]
    placed = [(each.candidates, truth, weight) for each, truth, weight in readings if each.candidates]
    for name, within_m in (("city", CITY_M), ("area", AREA_M)):
        examples = [
            (found.evidence, metres(found.points, truth.point) < within_m, weight) for found, truth, weight in placed
        ]
        weights[name] = solve(PRIORS[name], examples)
    lands = [(*each.country_candidates(), country_at(truth), weight) for each, truth, weight in readings]
    examples = [
        (found, np.array(codes) == truth.encode(), weight) for codes, found, truth, weight in lands if codes and truth
    ]
    weights["country"] = solve(PRIORS["country"], examples)
    return weights


def held_out(rows):
    """Each upload's weights, fitted without its photographer."""
    fold_of = {user: rank % FOLDS for rank, (user, _) in enumerate(Counter(row[0] for row in rows).most_common())}
    weights = [fitted([row for row in rows if fold_of[row[0]] != fold]) for fold in range(FOLDS)]
    return [weights[fold_of[user]] for user, _, _ in rows]


def main():
    rows = uploads()
    readings = [(read(tags, weights), truth) for (_, tags, truth), weights in zip(rows, held_out(rows), strict=True)]
    for threshold in (REGION_THRESHOLD, 0.8, 0.9):
        regions = [(region, truth) for reading, truth in readings if (region := reading.region(threshold))]
        cities = [
            (metres(to_points(each.lat, each.lon), truth.point) < CITY_M, each.confidence)
            for each, truth in regions
            if each.city
        ]
        countries = [
            each.country == country_at(truth) for each, truth in regions if not each.city and country_at(truth)
        ]
        precision, promised = 100 * np.mean(cities, axis=0)
        report(
            "regions",
            threshold=threshold,
            **{
                "right city, %": 100 * sum(right for right, _ in cities) / len(rows),
                "precision, %": precision,
                "mean confidence, %": promised,
            },
            **{"right country only, %": 100 * sum(countries) / len(rows), "its precision, %": 100 * np.mean(countries)},
        )
    WEIGHTS.write_text(json.dumps(fitted(rows), indent=1) + "\n")

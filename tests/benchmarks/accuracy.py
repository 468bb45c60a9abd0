"""The scorers' figures on every set, with default settings. It fails where one falls short of its floor."""

from dataclasses import replace

from geotag.locating.gates import QUICK
from geotag.locating.retrieval import Tuning
from tests.benchmarks.common import Floors, pick, report
from tests.benchmarks.remembering import geotagger_on, references, results
from tests.support.shared_data import score

LANDMARK_FIGURES = (
    "hit_rate",
    "recall_at_99_precision",
    "published_precision",
    "published_recall",
    "landmark_named_right",
)
STREET_FIGURES = (
    *("hit_rate", "median_error_m", "published_share"),
    *("published_within_1_km", "inside_own_radius", "median_radius_m"),
)
STREET_FLOORS = {
    "streets": {"hit_rate": 50, "published_share": 25, "published_within_1_km": 98, "inside_own_radius": 88},
    "campus": {"hit_rate": 82, "inside_own_radius": 90},
}
CONFIGURATIONS = {
    "default": Tuning(),
    "--quick": Tuning(gates=QUICK),
    "--no-glance": Tuning(glance=False),
    "--no-witness": Tuning(witness=False),
}
CONFIDENCE_BANDS = ((0, 0.1), (0.1, 0.5), (0.5, 0.8), (0.8, 1.01))


def photos_of(name):
    return [reference for reference, _ in references(name)]


def report_calibration(uploads):
    """What the guesses of each band promise, against how many of them the scorer finds right."""
    for low, high in CONFIDENCE_BANDS:
        band = {each["id"]: each for each in uploads if each["candidates"] and low <= each["confidence"] < high}
        pinned = [
            each | ({"status": "located", "location": each["candidates"][0]} if each["id"] in band else {"status": ""})
            for each in uploads
        ]
        promised = sum(each["confidence"] for each in band.values())
        right = score("flickr", pinned)["right_pins"]
        report("calibration", confidence=f"{low} to {min(high, 1)}", guesses=len(band), promised=promised, right=right)


def main():
    floors, geotagger = Floors(), geotagger_on(photos_of("landmarks"))
    for name, tuning in CONFIGURATIONS.items():
        configured = replace(geotagger, tuning=tuning)
        uploads, landmarks = results(configured, "flickr"), score("landmarks", results(configured, "landmarks"))
        pins = pick(score("flickr", uploads), "right_pins", "wrong_pins")
        per_1000 = {
            f"{kind} in 1,000": 1000 * count / len(uploads)
            for kind, count in zip(("right", "wrong"), pins.values(), strict=True)
        }
        report("flickr", configuration=name, **pins, **per_1000)
        report("landmarks", configuration=name, **pick(landmarks, *LANDMARK_FIGURES))
        if name == "default":
            report_calibration(uploads)
            floors.hold("flickr", pins, at_least={"right_pins": 19}, at_most={"wrong_pins": 2})
            floors.hold("landmarks", landmarks, at_least={"published_precision": 99, "published_recall": 86})
    for name, at_least in STREET_FLOORS.items():
        figures = score(name, results(geotagger_on(photos_of(name)), name))
        report("street level", set=name, **pick(figures, *STREET_FIGURES))
        floors.hold(name, figures, at_least)
    floors.require()

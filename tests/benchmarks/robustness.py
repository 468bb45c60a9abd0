"""The landmarks and Flickr queries against young and flawed indexes. It fails where one falls short of its floor."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image

from geotag.arrays import unit
from geotag.geo import Position, metres, to_points
from geotag.models.landmarks import USABLE_M
from geotag.options import PLACE_M
from tests.benchmarks.common import Floors, pick, report
from tests.benchmarks.remembering import by_landmark, geotagger_on, results
from tests.support.pictures import encode
from tests.support.shared_data import score

FLOORS = {"3 references a landmark": {"published_precision": 99, "published_recall": 60}}
YOUNG = ("1 landmark", "9 landmarks of 9 photos")
NEAR_COPIES = 2000


def public(photo):
    """As the operator's own. A user's lone photo would be hidden anyway, and would test nothing."""
    return replace(photo, details=photo.details.model_copy(update={"private": False}))


def near_copies(photo):
    """Its features, perturbed as far as cropping and compressing it again would."""
    random, features = np.random.default_rng(0), photo.features

    def perturbed(vector):
        return unit(vector + 0.2 * unit(random.normal(size=len(vector)))).astype(np.float32)

    return [
        replace(
            photo,
            details=photo.details.model_copy(update={"id": f"copy-{number}"}),
            features=replace(features, descriptor=perturbed(features.descriptor), witness=perturbed(features.witness)),
        )
        for number in range(NEAR_COPIES)
    ]


def indexes(places, distractors):
    everything = [photo for place in places for photo in place] + distractors
    return {
        "3 references a landmark": [photo for place in places for photo in place[:3]] + distractors,
        YOUNG[0]: places[0],
        YOUNG[1]: [photo for place in places[:9] for photo in place[:9]],
        f"with {NEAR_COPIES:,} near-copies of one photo": everything + near_copies(public(places[0][0])),
    }


def report_misplaced(places, distractors, each, trained):
    """Some references of each landmark are moved far away, and crops of them are asked."""
    precise = [[photo for photo in place if photo.position.radius_m <= USABLE_M][:each] for place in places]
    moved = {
        photo.details.id: replace(public(photo), position=Position(-50 + number, -30 + 0.1 * offset))
        for number, photos in enumerate(precise)
        for offset, photo in enumerate(photos)
    }
    photos = [moved.get(photo.details.id) or public(photo) for place in places for photo in place] + distractors
    geotagger, errors_m = geotagger_on(photos, trained=trained), []
    for photo, *_ in precise:
        whole = Image.open(io.BytesIO(photo.rendition))
        crop = whole.crop((whole.width // 10, whole.height // 10, whole.width * 9 // 10, whole.height * 9 // 10))
        if pin := geotagger.locate(encode(crop, quality=90)).location:
            errors_m.append(metres(to_points(pin.lat, pin.lon), photo.position.point))
    wrong = sum(error >= PLACE_M for error in errors_m)
    counts = {"crops": len(precise), "right_pins": len(errors_m) - int(wrong), "wrong_pins": int(wrong)}
    reported = len(geotagger.index.snapshot.models.landmarks.misplaced) if trained else None
    report("misplaced", moved=len(moved), trained="yes" if trained else "no", reported=reported, **counts)
    return counts


def main():
    floors, landmarks = Floors(), by_landmark()
    distractors, places = landmarks.pop(""), list(landmarks.values())
    floors.hold("misplaced", report_misplaced(places, distractors, 1, trained=False), at_most={"wrong_pins": 2})
    report_misplaced(places, distractors, 3, trained=True)
    for name, photos in indexes(places, distractors).items():
        geotagger = geotagger_on(photos)
        figures = pick(score("flickr", results(geotagger, "flickr")), "right_pins", "wrong_pins")
        shown = dict.fromkeys(("published_precision", "published_recall"))
        if name not in YOUNG:  # most of the queries' landmarks are not in those
            shown = pick(score("landmarks", results(geotagger, "landmarks")), *shown)
        report(
            "robustness",
            index=name,
            **{f"flickr: {key}": value for key, value in figures.items()},
            **{f"landmarks: {key}": value for key, value in shown.items()},
        )
        floors.hold(name, figures | shown, FLOORS.get(name, {}), {"wrong_pins": 2} if name in YOUNG else {})
    floors.require()

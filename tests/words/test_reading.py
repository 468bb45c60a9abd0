import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geotag.geo import metres, to_points
from geotag.mmlc.classifier import ClassifierTraining
from geotag.mmlc.solver import Tradeoffs
from geotag.mmlc.text import clean
from geotag.models.tag_places import TagPlaces
from geotag.options import DEFAULT_THRESHOLD
from geotag.words.reading import CITY_M, Reading
from tests.benchmarks import words
from tests.support.shared_data import needs_photos

pytestmark = pytest.mark.xdist_group("words")

RUSHMORE, EIFFEL, LOUVRE = (43.879, -103.459), (48.858, 2.294), (48.861, 2.336)


def read(tags="", title=None, learnt=None):
    return Reading(tags.split(";"), title, learnt or TagPlaces.none())


def odds(tags, *positions, landmarks=None, classifier=None):
    landmarks = np.array(landmarks or [-1] * len(positions))
    return read(tags).odds(to_points(*np.transpose(positions)), landmarks, classifier).tolist()


@pytest.mark.parametrize(
    ("tags", "title", "named"),
    [
        ("paris", None, ("Paris", "FR")),
        ("paris;texas", None, ("Paris", "US")),
        ("München", None, ("Munich", "DE")),
        ("東京", None, ("Tokyo", "JP")),
        ("sanfrancisco", None, ("San Francisco", "US")),
        ("san;francisco", None, ("San Francisco", "US")),
        ("lisbonportugal", None, ("Lisbon", "PT")),
        ("eiffeltower", None, ("Paris", "FR")),
        ("", "Last night in New York!", ("New York City", "US")),
        ("italia;pizza", None, (None, "IT")),
        ("paris;marseille", None, (None, "FR")),
        ("london;paris", None, None),
        ("nice;reading;orange;bath;mobile", None, None),
        ("pet;soul;diy;led;sam", None, None),
        ("george;birthday", None, None),
        ("turkey;thanksgiving", None, None),
        ("parishioner", None, None),
    ],
)
def test_a_region_is_named_only_where_the_words_are_sure(tags, title, named):
    region = read(tags, title).region()
    assert (region and (region.city, region.country)) == named
    assert not region or (region.lat is None) == (region.city is None)


def test_words_speak_against_a_guess_elsewhere_and_for_one_at_their_sight():
    assert odds("yosemite", RUSHMORE)[0] < 0.1
    assert odds("italy", EIFFEL)[0] < 0.1
    assert odds("cat;sunset", EIFFEL) == [1]
    at_it, in_its_city, abroad = odds("eiffeltower", EIFFEL, LOUVRE, RUSHMORE)
    assert at_it > in_its_city == 1 > abroad
    assert odds("canada", (43.083, -79.065)) == [pytest.approx(1)]


NAMES = st.sampled_from(["paris", "eiffeltower", "toureiffel", "france", "texas", "東京", "newyork", "yosemite"])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(NAMES | st.text(), max_size=8), st.none() | st.text())
def test_no_words_lift_a_guess_from_below_one_half_to_a_pin(tags, title):
    reading = Reading(tags, title, TagPlaces.none())
    (factor,) = reading.odds(to_points(*EIFFEL)[None], np.array([-1]), None)
    assert 0 < 0.49 * factor / (0.49 * factor + 0.51) < DEFAULT_THRESHOLD
    assert 0 < reading.region(1e-9).confidence <= 1 if reading.region(1e-9) else reading.region() is None


def scattered(count):
    return to_points(*np.random.default_rng(0).uniform(-60, 60, (2, count)))


def test_references_teach_a_tag_that_several_people_use_at_one_place():
    points = np.vstack([to_points([51.053] * 6, [13.734] * 6), scattered(200)])
    tags = [("Zwingerhof", "annahabit")] * 3 + [("annahabit", "sandstone")] * 3 + [("sandstone",)] * 200
    users = ["anna", "ben", "cem", "anna", "anna", "anna", *map(str, range(200))]
    tags[1:3] = [("zwingerhof",)] * 2
    learnt = TagPlaces.learn(tags, points, users)
    assert list(learnt.rows) == ["zwingerhof"]
    assert read("zwingerhof").region() is None
    region = read("zwingerhof", learnt=learnt).region()
    assert (region.city, metres(to_points(region.lat, region.lon), points[0]) < 10) == ("Dresden", True)


def test_an_index_of_one_city_does_not_tie_every_tag_to_that_city():
    points = to_points(*(np.random.default_rng(0).normal([51.05, 13.73], 0.03, (300, 2))).T)
    assert not TagPlaces.learn([("water",)] * 30 + [()] * 270, points, [None] * 300).rows


def test_mmlcs_text_modality_raises_the_landmark_that_the_tags_belong_to():
    landmarks = np.arange(60) % 3
    descriptors = (np.eye(3, 8)[landmarks] + np.random.default_rng(0).normal(0, 0.2, (60, 8))).astype(np.float32)
    tags = clean([(("ironlady", "glasspyramid", "fourheads")[landmark],) for landmark in landmarks], landmarks)
    classifier = ClassifierTraining(descriptors, tags.indicators, landmarks, Tradeoffs()).text_classifier(tags)
    ours, other, unknown = odds("Iron Lady", EIFFEL, LOUVRE, RUSHMORE, landmarks=[0, 1, 7], classifier=classifier)
    assert (ours > 2, other, unknown) == (True, pytest.approx(1, abs=0.1), 1)


@needs_photos
def test_real_tags_name_half_of_the_cities_with_weights_from_other_photographers():
    rows = words.uploads()
    regions = [
        (words.read(tags, weights).region(), truth)
        for (_, tags, truth), weights in zip(rows, words.held_out(rows), strict=True)
    ]
    right = [
        metres(to_points(each.lat, each.lon), truth.point) < CITY_M for each, truth in regions if each and each.city
    ]
    assert sum(right) >= 0.5 * len(rows)
    assert np.mean(right) >= 0.92

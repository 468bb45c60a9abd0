import csv

import numpy as np
import pytest

from geotag.geo import metres, to_degrees, to_points
from geotag.mmlc.labelling import Geotags, label_photos
from geotag.mmlc.meanshift import mean_shift
from geotag.mmlc.tags import tag_key
from tests.support.shared_data import PHOTOS, needs_photos


def photo(lat=50.0, lon=8.0, tags="", user=None, accuracy=30, name=None):
    return lat, lon, accuracy, tags.split(";") if tags else [], user, name


def label(photos, **options):
    lat, lon, accuracies, tags, users, names = zip(*photos, strict=True)
    return label_photos(Geotags(to_points(lat, lon), np.array(accuracies, float), tags, users, names), 3, **options)


def visitors(tags, count=4, **fields):
    return [photo(tags=tags, user=f"{tags}-{number}", **fields) for number in range(count)]


def labels(photos, **options):
    return [cluster.label for cluster in label(photos, **options)[1]]


@pytest.mark.parametrize("seed", range(5))
def test_mean_shift_finds_separate_peaks_anywhere(seed):
    random = np.random.default_rng(seed)
    centres = to_points(*random.uniform((-90, -180), (90, 180), (8, 2)).T)
    truth = np.arange(400) % 8
    peak_of, peaks = mean_shift(centres[truth] + random.normal(0, 25, (400, 3)), 100)
    assert len(peaks) == 8
    assert metres(peaks[peak_of], centres[truth]).max() < 20


def test_a_landmark_on_the_antimeridian_stays_there():
    _, (cluster,) = label(visitors("date line", lon=179.9998) + visitors("Date Line", lon=-179.9998))
    assert abs(to_degrees(cluster.centre)[1]) == pytest.approx(180, abs=1e-3)


def test_spellings_are_one_tag_and_the_readable_one_is_shown():
    assert labels(visitors("chichenitza") + visitors("Chichén Itzá", 1) + visitors("maya")) == ["Chichén Itzá"]
    assert tag_key("ताज") != tag_key("तज")


def test_one_prolific_uploader_does_not_name_a_landmark():
    assert labels(visitors("cathedral") + [photo(tags="my tour", user="keen")] * 50) == ["cathedral"]


def test_a_tag_found_everywhere_does_not_name_a_landmark():
    photos = [p for n, name in enumerate(["opera", "castle", "bridge"]) for p in visitors(f"saxony;{name}", lat=50 + n)]
    assert sorted(labels(photos + visitors("saxony", 1))) == ["bridge", "castle", "opera"]


def test_a_home_is_no_landmark():
    assert labels([photo(tags="rose cottage", user=user) for user in ("ann", "bob") * 10]) == [None]


def test_photos_without_usable_tags_give_no_name():
    assert labels(visitors("") + visitors("canon;travel;2019")) == [None]


def test_given_names_win_and_keep_neighbours_apart():
    photos = [*visitors("old mill"), photo(name="The Mill"), photo(lat=50.0003, name="The Barn")]
    assert sorted(labels(photos)) == ["The Barn", "The Mill"]


def test_a_label_stays_until_another_clearly_outweighs_it():
    earlier = [(to_points(50, 8), "dom")]
    assert labels(visitors("dom", 4) + visitors("minster", 6), earlier=earlier) == ["dom"]
    assert labels(visitors("dom", 4) + visitors("minster", 12), earlier=earlier) == ["minster"]


def test_coarse_photos_are_labelled_by_tags_within_their_reach_and_move_no_centre():
    coarse = [photo(50.02, 8, "opera", accuracy=5000), photo(50.02, 8, "zoo", accuracy=5000)]
    of, (cluster,) = label([*visitors("opera"), *coarse, photo(20, 8, "opera", accuracy=5000)])
    assert of.tolist() == [0, 0, 0, 0, 0, -1, -1]
    assert to_degrees(cluster.centre) == (50, 8)


@needs_photos
def test_dresdens_four_landmarks():
    with (PHOTOS / "dresden-tags.csv").open(encoding="utf-8") as file:
        photos = [photo(float(row["lat"]), float(row["lon"]), row["tags"], row["user"]) for row in csv.DictReader(file)]
    most_visited = sorted(label(photos)[1], key=lambda cluster: -cluster.users)[:4]
    assert {cluster.label for cluster in most_visited} == {"frauenkirche", "hofkirche", "semperoper", "zwinger"}

import csv

import numpy as np
import pytest

from geotag.geo import metres, to_degrees, to_points
from geotag.mmlc.labelling import Geotags, label_photos
from geotag.mmlc.meanshift import mean_shift
from geotag.mmlc.tags import styled, tag_key
from tests.support.shared_data import PHOTOS, needs_photos


def photo(lat=50.0, lon=8.0, tags="", user=None, accuracy=30, name=None, released=False):
    return lat, lon, accuracy, tags.split(";") if tags else [], user, name, released


def label(photos, min_users=3):
    lat, lon, accuracies, *texts = zip(*photos, strict=True)
    return label_photos(Geotags(to_points(lat, lon), np.array(accuracies, float), *texts), min_users)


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
    assert labels(visitors("cathedral") + [photo(tags="my tour", user="keen")] * 50) == ["Cathedral"]


def test_a_tag_found_everywhere_does_not_name_a_landmark():
    photos = [p for n, name in enumerate(["opera", "castle", "bridge"]) for p in visitors(f"saxony;{name}", lat=50 + n)]
    assert sorted(labels(photos + visitors("saxony", 1))) == ["Bridge", "Castle", "Opera"]


def test_a_home_is_no_landmark():
    assert labels([photo(tags="rose cottage", user=user) for user in ("ann", "bob") * 10]) == [None]


def test_photos_without_usable_tags_give_no_name():
    assert labels(visitors("") + visitors("canon;travel;2019")) == [None]


def test_given_names_win_and_keep_neighbours_apart():
    photos = [*visitors("old mill"), photo(name="The Mill"), photo(lat=50.0003, name="The Barn")]
    assert sorted(labels(photos)) == ["The Barn", "The Mill"]


def test_a_discovered_name_needs_three_known_uploaders():
    anonymous = [photo(tags="jane doe")] * 5
    assert labels(anonymous) == labels(anonymous + visitors("jane doe", 2) + visitors("")) == [None]
    assert labels(anonymous + visitors("jane doe", 3)) == labels(anonymous, min_users=1) == ["Jane Doe"]


@pytest.mark.parametrize("released", [False, True])
def test_one_uploader_cannot_rename_a_place(released):
    vandal = [photo(user="vandal", name="mine", released=released)] * 9
    assert labels(visitors("minster") + vandal) == ["Minster"]
    assert labels([photo(name="The Minster"), *vandal]) == ["The Minster"]
    assert labels(visitors("") + vandal) == ["Mine" if released else None]


def test_three_uploaders_can_give_a_name_and_the_operator_overrules_them():
    photos = visitors("minster") + visitors("", 3, name="york minster")
    assert (labels(photos), labels([*photos, photo(name="St Peter's")])) == (["York Minster"], ["St Peter's"])


@pytest.mark.parametrize(
    ("tag", "name"),
    [
        *((tag, "Taj Mahal") for tag in ("taj mahal", "taj_mahal", "TajMahal", "TAJ MAHAL", "#Taj  mahal")),
        ("notre-dame De paris", "Notre-Dame de Paris"),
        ("the CN tower", "The CN Tower"),
        ("st paul's", "St Paul's"),
        ("ताज महल", "ताज महल"),
    ],
)
def test_names_are_written_in_one_style(tag, name):
    assert styled(tag) == name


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
    assert {cluster.label for cluster in most_visited} == {"Frauenkirche", "Hofkirche", "Semperoper", "Zwinger"}

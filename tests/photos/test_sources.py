import csv
import io
import json

import numpy as np
import pytest

from geotag.errors import SetupError
from geotag.geo import Position
from geotag.photos.sources import list_source

CLEAN = "path,lat,lon,tags\na.jpg,48.5,2.25,café;tour\nb.jpg,-33.75,151.5,\n"
MEANT = [("a.jpg", Position(48.5, 2.25), ("café", "tour")), ("b.jpg", Position(-33.75, 151.5), ())]


@pytest.fixture
def read(tmp_path):
    def read(content, name="photos.csv", labeled=True):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list_source(tmp_path / name, labeled=labeled)

    return read


def meaning(entries):
    return [(entry.id, entry.labels.position, entry.labels.tags) for entry in entries]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n,,,\n")),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("path,lat,lon,tags", "File Name,Latitude (deg),LNG,Tags"),
        "Our photos, by path\n\n" + CLEAN,
        'sep=;\npath;lat;lon;tags\na.jpg;48,5;2,25;"café;tour"\nb.jpg;-33,75;151,5;\n',
        "path,lat,lon,tags\na.jpg,48°30'N,2.25 E,café; tour\nb.jpg,33.75S,151.5\n",
        '{"path":"a.jpg","Lat":48.5,"lon":2.25,"tags":["café","tour"]}\n\n{"path":"b.jpg","lat":"-33.75","lon":151.5}',
    ],
)
def test_a_manifest_means_the_same_however_it_was_saved(read, content):
    assert meaning(read(content)) == MEANT


@pytest.mark.parametrize("seed", range(40))
def test_valid_utf_8_is_never_read_as_another_encoding(read, seed):
    tag = "".join(np.random.default_rng(seed).choice(list("−°“—€ßé→№塔Я7a"), 1 + seed % 6))
    (entry,) = read(f"path,lat,lon,tags\nqueries/fe0c495af904.jpg,−7.2958,112.7388,{tag}\n")
    assert (entry.labels.lat, entry.labels.tags) == (-7.2958, (tag,))


@pytest.mark.parametrize("seed", range(20))
def test_what_a_csv_writer_writes_is_read_back(read, seed):
    random, file = np.random.default_rng(seed), io.StringIO()
    ids = ["x" + "".join(random.choice(list("ab ,;\"'\t\né滝"), 8)) + str(number) for number in range(5)]
    points = random.uniform(-80, 80, (5, 2)).tolist()
    rows = [[id, "a.jpg", *point] for id, point in zip(ids, points, strict=True)]
    csv.writer(file, delimiter=random.choice(list(",;\t|"))).writerows([["id", "path", "lat", "lon"], *rows])
    assert meaning(read(file.getvalue())) == [(id, Position(*point), ()) for id, _, *point in rows]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("c.jpg,north,2,", "lat"),
        ("c.jpg,95,2,", "not on Earth"),
        ("c.jpg,nan,2,", "finite"),
        ("c.jpg,5,,", "together"),
        ("c.jpg,5E,6N,", "hemisphere"),
        ("c.jpg,48,5,2,25,", "6 cells"),
        ('"c.jpg,1,2,', "quotes"),
        (",1,2,", "path"),
        ("c.jpg,1,2," + "t;" * 501, "limit of 500"),
    ],
)
def test_a_bad_row_is_reported_with_its_line_and_the_rest_goes_on(read, row, reason):
    header, first, second = CLEAN.splitlines()
    before, bad, after = read("\n".join([header, first, row, second]))
    assert meaning([before, after]) == MEANT
    assert "line 3" in bad.blame(bad.error).message
    assert reason in bad.error.message


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("path,lat,lon\na.jpg,151.2,-33.9\nb.jpg,2.3,48.9\nc.jpg,139.7,35.7\n", "swapped"),
        ("lat,lon\n1,2\n", "`path` column"),
        ("path,lat,lat,lon\n", "two `lat` columns"),
    ],
)
def test_an_ambiguous_manifest_is_refused_with_the_cause(read, content, reason):
    with pytest.raises(SetupError, match=reason):
        read(content)


@pytest.mark.parametrize("row", ["a.jpg;48,5;2,25;5.000", "a.jpg;48.5;2.25;5,000"])
def test_a_mark_that_may_part_thousands_is_not_guessed_at(read, row):
    assert "thousands" in read(f"path;lat;lon;accuracy_m\n{row}")[0].error.message


def test_queries_positions_are_never_read(read):
    (entry,) = read("path,lat,lon\na.jpg,nonsense,200\n", labeled=False)
    assert (entry.error, entry.labels.position) == (None, None)


def test_an_id_wins_over_the_path_which_is_relative_to_the_manifest(read, tmp_path):
    (entry,) = read(json.dumps({"id": 7, "path": "sub\\a.jpg"}), "photos.jsonl")
    assert (entry.id, entry.path) == ("7", tmp_path / "sub" / "a.jpg")


def test_a_folder_gives_its_photos_and_nothing_else(tmp_path):
    for name in ("b.JPG", "2020/a.heic", "2020/a.mov", "a.jpg.json", "._b.JPG", "@eaDir/t.jpg", ".cache/t.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [entry.path for entry in list_source(tmp_path, labeled=True)] == [
        tmp_path / "b.JPG",
        tmp_path / "2020/a.heic",
    ]

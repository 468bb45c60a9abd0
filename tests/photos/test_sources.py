import csv
import io
import json
from datetime import datetime
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pytest
from PIL import Image

from geotag.errors import SetupError
from geotag.geo import Position
from geotag.photos.sources import list_source
from tests.support.deployments import tool
from tests.support.pictures import encode, gps_exif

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
        ("c.jpg,48.5 2.25,2,", "looks like two"),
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


@pytest.mark.parametrize(
    "options",
    [
        "-csv",
        "-csv -n",
        "-csv -G",
        "-csv -f -GPS* -Keywords -Title -AllDates",
        "-csv -c %+.6f",
        "-json",
        "-json -g1 -n",
    ],
)
def test_exiftools_tables_are_manifests(exiftools_folder, options):
    manifest = exiftools_folder / f"list.{options.split()[0][1:]}"
    manifest.write_text(tool("exiftool", *options.split(), "trip", cwd=exiftools_folder.parent))
    entries = {entry.path.name: entry for entry in list_source(manifest, labeled=True)}
    assert {name: entry.labels.position for name, entry in entries.items()} == {
        "a.jpg": Position(-22.5, -43.25, 12),
        "void.jpg": None,
        "estimate.jpg": None,
    }
    labels = entries["a.jpg"].labels
    assert (labels.tags, labels.title, labels.taken) == (("Rio", "São Paulo"), "Hill", datetime(2020, 1, 2, 3, 4, 5))
    assert all(entry.read() for entry in entries.values())


@pytest.fixture(scope="module")
def exiftools_folder(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("exiftool") / "trip").mkdir()
    for name, exif in {
        "a": gps_exif(-22.5, -43.25, GPSHPositioningError=12),
        "void": gps_exif(1, 2, GPSStatus="V"),
        "estimate": gps_exif(1, 2, GPSProcessingMethod=b"ASCII\0\0\0geotag estimate 1.000000 2.000000"),
    }.items():
        (folder / f"{name}.jpg").write_bytes(encode(Image.new("RGB", (8, 8)), exif=exif))
    tags = ["-Keywords=Rio", "-Keywords=São Paulo", "-Title=Hill", "-DateTimeOriginal=2020:01:02 03:04:05"]
    tool("exiftool", "-overwrite_original", *tags, folder / "a.jpg")
    (folder / "notes.txt").write_text("no photo")
    return folder


def test_a_mistyped_coordinate_in_exiftools_table_is_reported(read):
    assert "lat" in read("SourceFile,GPSLatitude,GPSLongitude\na.jpg,22 dag S,43 deg W")[0].error.message


@pytest.mark.parametrize(("listed", "stored"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_composed_and_decomposed_names_are_one_name(read, tmp_path, listed, stored):
    (tmp_path / normalize(listed, "Köln")).mkdir()
    (tmp_path / normalize(listed, "Köln") / normalize(stored, "Brücke.jpg")).write_text("photo")
    (entry,) = read(f"path\n{normalize(listed, 'Köln/Brücke.jpg')}")
    assert entry.read() == b"photo"


@pytest.mark.parametrize(
    ("taken", "private", "meant"),
    [
        ("2024-05-31T14:30:00+02:00", "TRUE", ("2024-05-31T14:30:00+02:00", True)),
        ("2024:05:31 14:30:00", "no", ("2024-05-31T14:30:00", False)),
        ("2024/5/31 4:30", "WAHR", ("2024-05-31T04:30:00", True)),
        ("2024-05-31 14:30:00 UTC", "0", ("2024-05-31T14:30:00+00:00", False)),
        ("31.05.2024 14:30", "y", ("2024-05-31T14:30:00", True)),
        ("1 February 2024 14:30", "N", ("2024-02-01T14:30:00", False)),
        ('"Dec 31, 2024 14:30"', "1", ("2024-12-31T14:30:00", True)),
        ("2024-05-31", "", (None, None)),
    ],
)
def test_times_and_booleans_as_people_write_them(read, taken, private, meant):
    fields = read(f"path,Date taken,Private\na.jpg,{taken},{private}")[0].labels.model_dump()
    assert (fields["taken"], fields["private"]) == meant


@pytest.mark.parametrize(
    ("cells", "reason"),
    [("01/02/2024 10:00,", "year first"), ("2024-01-02 2:30 PM,", "24-hour"), (",maybe", "true or false")],
)
def test_an_ambiguous_time_or_boolean_is_not_guessed_at(read, cells, reason):
    assert reason in read(f"path,taken,private\na.jpg,{cells}")[0].error.message


def test_a_folder_gives_its_photos_and_nothing_else(tmp_path):
    photos = ["b.JPG", "c.insp", "d.jxl", "e.MPO", "2020/a.heic"]
    for name in (*photos, "2020/a.mov", "a.jpg.json", "._b.JPG", "@eaDir/t.jpg", ".cache/t.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    entries = list_source(tmp_path, labeled=True, passed_over=(passed_over := []))
    assert [(entry.path, entry.from_folder) for entry in entries] == [(tmp_path / name, True) for name in photos]
    assert {Path(each.id).name: each.reason for each in passed_over} == {
        "a.mov": ".mov",
        "._b.JPG": "hidden",
        ".cache": "hidden",
        "@eaDir": "thumbnail folder",
        "loop": "linked folder",
    }

"""Whether each command's CPU time grows as its job does, from a usual input to one ten times as large.

The inputs are made up so that no model runs, unless a row says so: blank pictures, and random features.
"""

import resource
import time
from datetime import datetime, timedelta
from functools import cache
from unittest.mock import patch
from zoneinfo import ZoneInfo

import httpx
import numpy as np
from PIL import ExifTags, Image

from geotag import Geotagger
from geotag.arrays import unit
from geotag.features.extractor import Extractor
from geotag.features.witness import WITNESS, Witness
from geotag.geo import Position
from geotag.index.compaction import MAX_ROWS
from geotag.index.segment import Segment, rendition_path
from geotag.index.standing import SHARED, pack_standing
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.indexing.migration import migrate_index, needs_migration
from geotag.locating.presets.base import ExtractorOptions
from geotag.records import Details, Elements, Features, Reference
from geotag.results import Location, Result
from tests.benchmarks.common import Floors, report, scratch
from tests.support.api import start_api
from tests.support.commands import geotag, geotag_json
from tests.support.pictures import encode, gps_exif, inline
from tests.support.servers import Noida
from tests.support.stack import Stack, Workers

BLANK = Image.new("RGB", (32, 24), "white")
# No shot falls on the first of January, which looks like a clock that was never set.
FIRST_SHOT = datetime(2005, 1, 2, 9)
SHOTS_A_DAY, PHOTOS_A_PLACE, USERS = 300, 20, 499
# Of the time an item. A larger table misses the processor's caches more often.
MAX_GROWTH = 1.3


def cpu_seconds(work, *arguments, **options):
    """Of this process and of the commands that end meanwhile, with what the work gives."""

    def used():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, outcome = used(), work(*arguments, **options)
    return used() - before, outcome


def time_of(shot):
    day, minute = divmod(shot, SHOTS_A_DAY)
    return FIRST_SHOT + timedelta(days=day, minutes=minute)


def position_of(shot):
    day, minute = divmod(shot, SHOTS_A_DAY)
    return 48 + day % 50 / 100 + minute / 10_000, 11.0


def library(photos):
    """One folder. A phone has GPS in every fourth shot. On every fifth day, a camera takes every second one."""
    folder = scratch()
    for shot in range(photos):
        exif = Image.Exif() if shot % 4 else gps_exif(*position_of(shot))
        exif[ExifTags.Base.Model] = "camera" if shot % 2 and shot // SHOTS_A_DAY % 5 == 0 else "phone"
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"{time_of(shot):%Y:%m:%d %H:%M:%S}"}
        BLANK.save(folder / f"IMG_{shot:05}.jpg", exif=exif.tobytes())
    return folder


def locate_library(photos):
    """The camera's clock is matched with the phone's in vain, since all is blank. The track then places its shots."""
    point, zone = '<trkpt lat="{}" lon="{}"><time>{}</time></trkpt>', ZoneInfo("Europe/Berlin")
    points = (
        point.format(*position_of(shot), time_of(shot).replace(tzinfo=zone).isoformat()) for shot in range(0, photos, 2)
    )
    (track := scratch() / "track.gpx").write_text(f"<gpx><trk><trkseg>{''.join(points)}</trkseg></trk></gpx>")
    seconds, results = cpu_seconds(geotag_json, "locate", library(photos), "--track", track)
    assert sum(result["source"] == "time" for result in results) == photos * 3 // 4
    return seconds


def locate_with_sidecars(photos):
    folder, env = library(photos), {"XDG_STATE_HOME": str(scratch())}
    seconds, _ = cpu_seconds(
        geotag, "locate", folder, "--clock-offset", "0:00", "--xmp", "--xmp-name", "short", env=env
    )
    assert len(list(folder.glob("*.xmp"))) == photos * 3 // 4
    return seconds


@cache
def default_model():
    return Extractor().model


def random_references(numbers, model, rendition):
    """A place's photos look alike, and each has another uploader."""
    random, width = np.random.default_rng(numbers[0]), model.dimension
    elements = Elements(random.integers(0, 2**64, (model.patches, 2), np.uint64), 16)
    for number in numbers:
        place = number // PHOTOS_A_PLACE
        if number == numbers[0] or number % PHOTOS_A_PLACE == 0:
            look = np.random.default_rng(place).standard_normal(width + WITNESS.dimension, np.float32)
        vector = look + random.standard_normal(len(look), np.float32) / 2
        details = Details(id=f"photo-{number}", user=f"u{number % USERS}", taken=time_of(number), camera="phone")
        position = Position(place * 0.618034 % 1 * 120 - 60, place * 0.754878 % 1 * 358 - 179)
        features = Features(unit(vector[:width]), elements, witness=unit(vector[width:]))
        yield Reference(details, position, features, rendition)


@cache
def random_index(photos, has_witness=True):
    """Written as whole segments, with every scene shared, as a review would find."""
    model = default_model() if has_witness else default_model().model_copy(update={"witness": None})
    writer, rendition = IndexWriter(Store(folder := scratch())), encode(BLANK)
    writer.create(model)
    for start in range(0, photos, MAX_ROWS):
        numbers = range(start, min(start + MAX_ROWS, photos))
        segment = Segment.of(list(random_references(numbers, model, rendition)), model).sorted()
        for path in (folder / rendition_path(row) for row in segment.rows):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(rendition)
        entry = writer.store.write_segment(segment)

        def add(draft, entry=entry):
            standing = pack_standing(np.full(entry.rows, SHARED))
            draft.segments.append(entry.model_copy(update={"published": draft.version, "standing": standing}))
            draft.photos += entry.rows
            return True

        writer.commit(add)
    return folder


def questions(photos):
    """Blank uploads, each a minute after a reference of its user. They are as many as a hundredth of the index."""
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "phone"
    blank = encode(BLANK, exif=exif.tobytes())
    for number in range(0, photos, 100):
        yield blank, {"user": f"u{number % USERS}", "taken": time_of(number + 1).isoformat()}


def time_pins_in_python(photos):
    geotagger, asked = Geotagger.open(random_index(photos)), list(questions(photos))
    geotagger.locate(asked[0][0], **asked[0][1])
    seconds, sources = cpu_seconds(lambda: {geotagger.locate(photo, **said).source for photo, said in asked})
    assert sources == {"time"}
    return seconds


def time_pins_over_http(photos):
    with Workers(scratch()) as workers, httpx.Client(timeout=60) as client:
        api, asked = start_api(workers, random_index(photos)), list(questions(photos))

        def ask(photo, said):
            assert client.post(f"{api.url}/locate", content=photo, params=said).json()["source"] == "time"

        ask(*asked[0])
        before = api.metric("process_cpu_seconds_total")
        for question in asked:
            ask(*question)
        return api.metric("process_cpu_seconds_total") - before


def list_index(photos):
    seconds, done = cpu_seconds(geotag, "index", "list", "--index", random_index(photos))
    assert done.stdout.count("photo-") == photos
    return seconds


def check_index(photos):
    return cpu_seconds(geotag, "index", "check", "--index", random_index(photos))[0]


def remove_user(photos):
    seconds, done = cpu_seconds(geotag, "index", "remove", "--user", "u0", "--index", random_index(photos))
    assert f"removed {len(range(0, photos, USERS))} photos" in done.stderr
    return seconds


def retag(uploads):
    """A tenth had no pin, and a tenth of those now get a region from their tags."""
    pin = {"status": "located", "source": "exif", "location": Location(lat=1, lon=2, radius_m=30)}
    with Stack(scratch(), Noida) as stack:
        for number in range(uploads):
            id, tags = str(number), [] if number % 100 else ["wien", "austria"]
            result = Result(id=id, **pin) if number % 10 else Result(id=id, status="unlocated")
            is_last = number >= uploads - 100  # of each partition, and the earlier ones have then arrived too
            stack.send(id, inline(encode(BLANK), tags=tags), wait=is_last)
            stack.send(id, result.model_dump_json().encode(), "located", wait=is_last)
        env = stack.environment | {"XDG_STATE_HOME": str(scratch())}
        seconds, published = cpu_seconds(geotag_json, "retag", "--index", random_index(100), env=env)
    assert len(published) == uploads // 100
    return seconds


def migrate(photos):
    index = random_index(photos, has_witness=False)
    seconds, _ = cpu_seconds(geotag, "index", "migrate", "--index", index)
    assert not needs_migration(Store(index).latest())
    return seconds


def migrate_without_the_model(photos):
    """The witness's pass would hide all else that grows."""
    writer, random = IndexWriter(Store(random_index(photos, has_witness=False))), np.random.default_rng(0)
    with patch.object(Witness, "__call__", lambda *_: unit(random.standard_normal(WITNESS.dimension, np.float32))):
        seconds, state = cpu_seconds(migrate_index, writer, ExtractorOptions())
    assert not needs_migration(state)
    return seconds


# What is run, what it counts, the usual size, and the size that makes one item.
JOBS = [
    ("`locate --track`, two cameras", "photos", locate_library, 5000, 1),
    ("`locate --xmp`, one folder", "photos", locate_with_sidecars, 500, 1),
    ("pins from time, in Python", "references", time_pins_in_python, 10_000, 100),
    ("pins from time, over HTTP", "references", time_pins_over_http, 10_000, 100),
    ("`index list`", "references", list_index, 10_000, 1),
    ("`index check`", "references", check_index, 10_000, 1),
    ("`index remove --user`", "references", remove_user, 10_000, 1),
    ("`retag`", "uploads", retag, 2000, 1),
    ("`index migrate`, with the model", "references", migrate, 5, 1),
    ("the migration in Python, less the model's pass", "references", migrate_without_the_model, 1000, 1),
]


def main():
    floors = Floors()
    for name, counted, job, size, size_of_an_item in JOBS:
        small_s, large_s = job(size), job(10 * size)
        small_ms, large_ms = 1000 * small_s * size_of_an_item / size, 100 * large_s * size_of_an_item / size
        figures = {"CPU_s": f"{small_s:.1f}, {large_s:.1f}", "ms_an_item": f"{small_ms:.3g}, {large_ms:.3g}"}
        report("commands", job=name, sizes=f"{size:,} and {10 * size:,} {counted}", **figures)
        floors.hold(name, {"growth": round(large_ms / small_ms, 2)}, at_most={"growth": MAX_GROWTH})
    floors.require()

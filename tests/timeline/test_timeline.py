from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geotag.errors import SetupError
from geotag.geo import Position, metres
from geotag.options import DEFAULT_THRESHOLD
from geotag.timeline.offsets import Offset, find_offset, format_offset, parse_offset
from geotag.timeline.shots import Clock, Shot, wall_s
from geotag.timeline.timeline import Timeline, agreed
from geotag.timeline.tracks import Track
from tests.benchmarks.timeline import trip_figures
from tests.support.shared_data import needs_photos

NOON = datetime(2024, 5, 4, 12)
PHONE, CAMERA = Clock(None, "phone"), Clock(None, "camera")
ROME, PARIS = Position(41.89, 12.49), Position(48.858, 2.294)
quick = settings(max_examples=100, derandomize=True, deadline=None)


def north(metres_):
    return Position(ROME.lat + metres_ / 111_195, ROME.lon)


def shots(*stops, clock=PHONE, start=NOON):
    """Each stop is its minute and its position."""
    return [Shot(str(minute), clock, start + timedelta(minutes=minute), position) for minute, position in stops]


def pin(timeline, minute, clock=PHONE, start=NOON):
    timeline = timeline if isinstance(timeline, Timeline) else Timeline(timeline)
    fix = agreed(timeline.fixes(clock, start + timedelta(minutes=minute)))
    return fix.position if fix and fix.confidence >= DEFAULT_THRESHOLD else None


def is_at(position, truth):
    return position is not None and metres(position.point, truth.point) < 20


def test_the_radius_grows_with_the_gap_and_the_pace():
    assert pin(shots((0, ROME)), 1).radius_m < pin(shots((0, ROME)), 10).radius_m
    assert pin(shots((0, ROME), (10, ROME)), 4).radius_m < pin(shots((0, ROME), (10, north(700))), 4).radius_m
    assert pin(shots((0, ROME)), 40) is None


@pytest.mark.parametrize(
    ("stops", "minute"),
    [
        pytest.param([(0, ROME), (120, PARIS)], 20, id="a flight"),
        pytest.param([(0, ROME), (300, PARIS)], 20, id="a flight, and no fix until much later"),
        pytest.param([(0, ROME), (5, north(10_000))], 7, id="a train that goes on"),
        pytest.param([(0, ROME), (4, PARIS), (8, ROME)], 4.1, id="a bad fix"),
        pytest.param([(0, ROME), (5, north(3000)), (10, ROME)], 5.1, id="a bad fix nearby"),
        pytest.param([(0, PARIS), (1, ROME), (2, ROME)], -1, id="a stale first fix"),
        pytest.param([(0, Position(1, 2, 5000))], 0.1, id="a rough fix"),
        pytest.param([(0, ROME), (2, ROME), (4, PARIS), (6, PARIS)], 1, id="two people with one model of phone"),
        pytest.param([(0, ROME), (1, PARIS), (2, ROME), (4, ROME), (6, ROME), (7, PARIS), (8, ROME)], 3, id="in turns"),
    ],
)
def test_no_pin_is_given_after(stops, minute):
    assert pin(shots(*stops), minute) is None


def test_a_bad_fix_spoils_only_its_own_surroundings():
    assert is_at(pin(shots((0, ROME), (4, PARIS), (8, ROME), (12, ROME), (16, ROME)), 13), ROME)


@pytest.mark.parametrize(
    "start", [datetime(1970, 1, 2), datetime(2000, 1, 9, tzinfo=UTC), datetime(2015, 1, 1), datetime(9999, 1, 2)]
)
def test_a_clock_that_was_never_set_places_nothing(start):
    assert pin(shots((0, ROME), start=start), 1, start=start) is None


def test_no_camera_or_user_places_anothers_photos_without_an_offset():
    known = shots((0, ROME), (2, ROME))
    assert [pin(known, 1, clock) for clock in (CAMERA, Clock(None, None), Clock("ben", "phone"))] == [None] * 3
    given = Timeline(known, given={None: timedelta(minutes=-67)})
    assert is_at(pin(given, 68, CAMERA), ROME)
    assert is_at(pin(given, 1), ROME)
    assert (pin(given, 1, CAMERA), pin(given, 68, Clock("ben", "camera"))) == (None, None)


def test_a_found_offset_holds_only_while_the_cameras_were_together():
    found = Offset(CAMERA, PHONE, -4020, [wall_s(NOON) + 4020])
    timeline = Timeline(shots((0, ROME), (2, ROME), (100, ROME), (102, ROME)), found=[found])
    assert (is_at(pin(timeline, 68, CAMERA), ROME), pin(timeline, 168, CAMERA)) == (True, None)


def test_times_are_compared_in_utc_where_both_have_an_offset_and_else_as_the_clock_showed_them():
    known = shots((0, ROME), start=NOON.replace(tzinfo=timezone(timedelta(hours=2))))
    assert is_at(pin(known, 1), ROME)
    assert is_at(pin(known, -119, start=NOON.replace(tzinfo=UTC)), ROME)
    assert pin(known, 1, start=NOON.replace(tzinfo=UTC)) is None


def test_a_track_is_followed_in_local_time_and_yields_to_a_cameras_own_gps(tmp_path):
    points = [
        f'<trkpt lat="{north(100 * n).lat}" lon="12.49"><time>2024-05-04T10:0{n}:00Z</time></trkpt>' for n in range(9)
    ]
    (file := tmp_path / "walk.gpx").write_text(
        f"<gpx><trk><name>Città</name><trkseg>{''.join(points)}</trkseg></trk></gpx>"
    )
    timeline = Timeline([], Track([file]))
    assert is_at(pin(timeline, 2.5), north(250))
    assert is_at(pin(timeline, -117.5, start=NOON.replace(tzinfo=UTC)), north(250))
    assert pin(timeline, -117.5) is None
    assert pin(Timeline(shots((0, PARIS)), Track([file])), 2.5) is None


@pytest.mark.parametrize(
    "text", [b"", b"\xff\x00", b"<gpx>", b"<gpx/>", b'<gpx><trk><trkseg><trkpt lat="x"/></trkseg></trk></gpx>']
)
def test_a_bad_track_is_named(tmp_path, text):
    (file := tmp_path / "bad.gpx").write_bytes(text)
    with pytest.raises(SetupError, match=r"bad\.gpx"):
        Track([file])


@quick
@given(
    st.lists(st.tuples(st.integers(0, 300), st.integers(0, 5000)), max_size=8, unique_by=lambda stop: stop[0]),
    st.floats(-30, 330),
)
def test_a_fix_lies_among_the_known_positions_whatever_their_order(stops, minute):
    known, taken = shots(*[(at, north(distance)) for at, distance in stops]), NOON + timedelta(minutes=minute)
    fixes, reversed_ = (Timeline(each).fixes(PHONE, taken) for each in (known, known[::-1]))
    assert [fix.position for fix in fixes] == [fix.position for fix in reversed_]
    for fix in fixes:
        lats = [shot.position.lat for shot in known]
        assert min(lats) - 1e-6 <= fix.position.lat <= max(lats) + 1e-6
        assert (0 <= fix.confidence < 1, fix.position.radius_m <= fix.reach.radius_m) == (True, True)


@pytest.mark.parametrize("seed", range(10))
def test_an_offset_is_found_among_chance_matches_and_not_in_them(seed):
    random = np.random.default_rng(seed)
    ours_s, offset_s = random.uniform(0, 20_000, 40), random.uniform(-50_000, 50_000)
    chance_s = random.uniform(0, 20_000, 40) + offset_s
    theirs_s = np.where(np.arange(40) < 15, ours_s + offset_s + random.normal(0, 30, 40), chance_s)
    assert find_offset(ours_s, theirs_s, np.ones(40))[0] == pytest.approx(offset_s, abs=30)
    assert find_offset(ours_s, chance_s, np.ones(40)) is None


def test_a_burst_of_one_view_proves_no_offset():
    assert find_offset(np.arange(10.0), np.arange(10.0) + 500, np.ones(10)) is None


@quick
@given(st.integers(-(10**9), 10**9))
def test_a_reported_offset_can_be_given_back(seconds):
    assert parse_offset(format_offset(seconds)).total_seconds() == seconds


def test_offsets_need_their_units():
    assert parse_offset("-1:07") == parse_offset("-67m") == -parse_offset("1h6m60s")
    for text in ("", "67", "-", "1:7", "1:60", "m"):
        with pytest.raises(ValueError, match="write it like"):
            parse_offset(text)


@needs_photos
@pytest.mark.parametrize("first", range(3))
def test_a_real_trip_with_gps_on_every_third_shot(first):
    published, within_1_km, inside_radius, median_m = trip_figures(3, first).values()
    assert (published >= 88, within_1_km >= 98, inside_radius >= 88, median_m <= 15) == (True,) * 4

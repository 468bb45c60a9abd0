"""Which of Commons' files to take: an even spread over an area, or those that show a sight."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence

import numpy as np

from geotag.collecting.commons import BATCH, MAX_FOUND, MAX_RADIUS_M, Commons, File, Found
from geotag.collecting.wikidata import Sight
from geotag.geo import Area, metres, to_degrees, to_points
from geotag.mmlc.tags import tag_key
from geotag.models.landmarks import USABLE_M
from geotag.options import PLACE_M

# Photos within about this of each other are of one spot, and take turns with other spots.
_SPOT_M = 100
# The files at one point can fill any search, so cells are split no further than this.
_SMALLEST_CELL_M = 25
# Crowded cells are split for this many more searches, and one more for every ten photos wanted.
_EXTRA_SEARCHES = 20
# Most photos of a sight are taken within this, and beyond it a search fills up with its neighbours.
_AROUND_A_SIGHT_M = 600
# A quarter of a sight's photos at most are one uploader's, so that they show more than one day and camera.
_MIN_UPLOADERS = 4


def files_in(commons: Commons, area: Area, wanted: int) -> Iterator[File]:
    """All that were found, so that the first `wanted` of them cover the area evenly."""
    found = _list_area(commons, area, _EXTRA_SEARCHES + wanted // 10)
    for file in _described(commons, _spread(found)):
        # It may have been found by its object, and taken from far outside.
        if area.contains(file.position.point):
            yield file


def files_of(commons: Commons, sight: Sight, wanted: int) -> Iterator[File]:
    """Lying near it is not enough: a file's name or category must name it."""
    names = {key for name in (sight.name, sight.category) if (key := tag_key(name.partition("(")[0]))}

    def names_it(text: str) -> bool:
        return any(name in tag_key(text) for name in names)

    found = commons.search(Area(sight.position.lat, sight.position.lon, _AROUND_A_SIGHT_M))
    taken_from: Counter[str] = Counter()
    for file in _described(commons, sorted(_spread(found), key=lambda each: not names_it(each.title))):
        is_near = metres(file.position.point, sight.position.point) <= PLACE_M
        has_room = taken_from[file.uploader] < math.ceil(wanted / _MIN_UPLOADERS)
        if is_near and has_room and any(map(names_it, (file.title, *file.categories))):
            taken_from[file.uploader] += 1
            yield file


def _list_area(commons: Commons, area: Area, extra_searches: int) -> list[Found]:
    """A search has no next page, so a square cell whose search comes back full is searched again in quarters."""
    centre = to_points(area.lat, area.lon)
    east = to_points(0, area.lon + 90) / np.linalg.norm(centre)
    north = np.cross(centre, east) / np.linalg.norm(centre)
    cells, found = deque([(0.0, 0.0, area.radius_m)]), list[Found]()
    while cells:
        x, y, half_m = cells.popleft()
        radius_m = half_m if half_m == area.radius_m else half_m * math.sqrt(2)
        if math.hypot(x, y) > area.radius_m + radius_m:
            continue
        if radius_m <= MAX_RADIUS_M:
            found += (more := commons.search(Area(*to_degrees(centre + x * east + y * north), radius_m)))
            if len(more) < MAX_FOUND or half_m <= _SMALLEST_CELL_M or extra_searches < 4:
                continue
            extra_searches -= 4
        cells += [(x + dx * half_m / 2, y + dy * half_m / 2, half_m / 2) for dx in (-1, 1) for dy in (-1, 1)]
    return [each for each in found if area.contains(each.position.point)]


def _spread(found: Sequence[Found]) -> list[Found]:
    """Each once: every spot's first file, then every spot's second. The order is the same in each run."""
    turns: Counter[bytes] = Counter()
    ranked = []
    for each in sorted({each.page_id: each for each in found}.values(), key=lambda each: -each.page_id):
        spot = (each.position.point // _SPOT_M).tobytes()
        turns[spot] += 1
        ranked.append((turns[spot], each))
    return [each for _, each in sorted(ranked, key=lambda pair: pair[0])]


def _described(commons: Commons, found: Sequence[Found]) -> Iterator[File]:
    """Asked for a batch at a time, and only as far as the caller reads."""
    ids = [each.page_id for each in found if each.title.lower().endswith((".jpg", ".jpeg"))]
    for start in range(0, len(ids), BATCH):
        yield from (file for file in commons.files(ids[start : start + BATCH]) if file.position.radius_m <= USABLE_M)

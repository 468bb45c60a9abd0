"""The report's map: each photo's true position, joined to its pin."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from geotag.basemap import Frame, draw_outlines, towns_in
from geotag.evaluation.runs import EvaluatedResult

_WIDTH = 1000
_HEIGHT = 480
_MARGIN = 40
# Street level: a few hundred metres across the map.
_MAX_WORLD_PIXELS = 2**26
# More only hide each other, and swell the file.
_MAX_MARKS = 3000
# The first are drawn on top, and are the last to be left out.
_PRIORITY = ("wrong_pins", "misses", "right_pins", "rightly_unlocated")


def truth_map(run: Sequence[EvaluatedResult], verdicts: Sequence[str]) -> dict[str, Any] | None:
    known = [(query, verdict) for query, verdict in zip(run, verdicts, strict=True) if query.evaluation.truth]
    shown = sorted(known, key=lambda pair: _PRIORITY.index(pair[1]))[:_MAX_MARKS][::-1]
    if not shown:
        return None
    truths = np.array([query.evaluation.truth for query, _ in shown])
    pins = np.array([(q.location.lat, q.location.lon) if q.location else q.evaluation.truth for q, _ in shown])
    frame = Frame.around(truths, _WIDTH, _HEIGHT, _MARGIN, _MAX_WORLD_PIXELS)
    towns = towns_in(frame)
    starts, ends, town_pixels = (
        frame.pixels(*positions.reshape(-1, 2).T).round(1).tolist()
        for positions in (truths, pins, np.array([(town.lat, town.lon) for town in towns]))
    )
    return {
        "frame": frame,
        "outlines": draw_outlines(frame),
        "towns": list(zip(towns, town_pixels, strict=True)),
        "marks": list(zip(shown, starts, ends, strict=True)),
    }

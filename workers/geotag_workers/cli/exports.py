"""Rows for other programs: GeoJSON for maps, and CSV for spreadsheets."""

import csv
import json
import sys
from collections.abc import Mapping
from typing import Any

from geotag.results import Result
from geotag_workers.cli.output import Rows

# A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class GeoJsonRows(Rows):
    """A FeatureCollection of the records that have `lat` and `lon`, and of the others with no geometry."""

    def __init__(self) -> None:
        super().__init__(as_json=True)
        self._before_next = '{"type": "FeatureCollection", "features": [\n'

    def print(self, record: Mapping[str, Any], cells: Mapping[str, Any] | None = None) -> None:
        point = None if record.get("lat") is None else {"type": "Point", "coordinates": [record["lon"], record["lat"]]}
        print(self._before_next + json.dumps({"type": "Feature", "geometry": point, "properties": record}), end="")
        self._before_next = ",\n"

    def __exit__(self, error: object, *_details: object) -> None:
        if error is None:
            print(self._before_next.lstrip(",") + "]}")


class CsvRows(Rows):
    def __init__(self) -> None:
        super().__init__(as_json=False)
        # With all text in quotes, it stays in its cell also where a spreadsheet splits at semicolons.
        self._writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")

    def print(self, record: Mapping[str, Any], cells: Mapping[str, Any] | None = None) -> None:
        if not self._has_header:
            self._has_header = True
            self._writer.writerow(record)
        self._writer.writerow(map(_inert, record.values()))


def flattened(result: Result) -> dict[str, Any]:
    """Only a published position is given, so that no guess becomes a pin on a map."""
    location, place, error = result.location, result.place, result.error
    return {
        **result.model_dump(include={"id", "status", "source", "confidence"}),
        **{name: getattr(location, name, None) for name in ("lat", "lon", "radius_m")},
        "landmark": result.landmark and result.landmark.label,
        **{name: getattr(place, name, None) for name in ("city", "country")},
        "error": error and f"{error.message} [{error.code}]",
        **{f"region_{name}": getattr(result.region, name, None) for name in ("city", "country", "confidence")},
    }


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.lstrip(" \n").startswith(_FORMULA_STARTS) else value

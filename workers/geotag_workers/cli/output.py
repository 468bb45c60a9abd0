"""Printing: rows on stdout as they come, progress on stderr."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from geotag.results import Result

Item = TypeVar("Item")


class Rows:
    """A table that prints each row at once, or JSON Lines. `widths` names the columns; the last may be any length."""

    def __init__(self, as_json: bool, **widths: int) -> None:
        self._as_json, self._widths, self._has_header = as_json, widths, False

    def print(self, record: Mapping[str, Any], cells: Mapping[str, Any] | None = None) -> None:
        if self._as_json:
            print(json.dumps(record), flush=True)
            return
        if not self._has_header:
            self._has_header = True
            self._print_cells({name: name.upper() for name in self._widths})
        self._print_cells(cells or record)

    def __enter__(self) -> None:
        """Formats that have an end are used as a block."""

    def __exit__(self, error: object, *_details: object) -> None:
        """A table has none."""

    def _print_cells(self, cells: Mapping[str, Any]) -> None:
        texts = (_text(cells.get(name)).ljust(width) for name, width in self._widths.items())
        print("  ".join(texts).rstrip(), flush=True)


class ResultRows(Rows):
    def __init__(self, as_json: bool) -> None:
        super().__init__(as_json, status=9, confidence=10, lat=10, lon=11, radius_m=8, landmark=26, city=18, id=0)

    def print_result(self, result: Result) -> None:
        cells: dict[str, Any] = {"status": result.status, "confidence": f"{result.confidence:.2f}", "id": result.id}
        if result.location:
            cells |= {"lat": f"{result.location.lat:.5f}", "lon": f"{result.location.lon:.5f}"}
            cells["radius_m"] = round(result.location.radius_m)
        cells["landmark"] = result.landmark and result.landmark.label
        cells["city"] = result.place and ", ".join(filter(None, (result.place.city, result.place.country)))
        if region := result.region:
            cells["city"] = "~ " + ", ".join(filter(None, (region.city, region.country)))
        if result.error:
            cells["id"] = f"{result.id}: {result.error.message} [{result.error.code}]"
        self.print(result.model_dump(mode="json"), cells)


def progress(items: Iterable[Item], total: int, doing: str, *, prints_rows: bool = False) -> Iterator[Item]:
    """A bar on a terminal, unless the rows already scroll there; in a log, a line for each tenth of a long run."""
    if not sys.stderr.isatty():
        for done, item in enumerate(items, 1):
            yield item
            if total >= 200 and done % (total // 10) == 0:
                note(f"{doing}: {done} of {total}")
    elif prints_rows and sys.stdout.isatty():
        yield from items
    else:
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            yield from bar.track(items, total, description=doing)


def note(text: str) -> None:
    print(_text(text), file=sys.stderr, flush=True)


def _text(value: Any) -> str:
    """Control characters in a name or tag are shown, not obeyed by the terminal."""
    text = "; ".join(value) if isinstance(value, list | tuple) else "" if value is None else str(value)
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)

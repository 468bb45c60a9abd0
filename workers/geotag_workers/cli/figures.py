"""An evaluation's figures as tables in the terminal."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from geotag.evaluation.wording import in_a_thousand, radius_text
from geotag_workers.cli.output import Rows

if TYPE_CHECKING:
    from geotag.evaluation.comparison import Comparison

_NAME_WIDTH = 36
_BY_RADIUS = {"hit_rate", "recall_at_99_precision", "published_precision", "published_recall"}
# These judge by 1 km whatever the radius, since that is what confidence promises.
_BY_PLACE = ("calibration_error", "map", "precision_at_")


def print_figures(found: dict[str, Any]) -> None:
    _print_thresholds(found)
    print()
    _print_headline(found)
    print()
    _print_methods(found)


def print_comparison(comparison: "Comparison") -> None:
    rows = Rows(False, figure=_NAME_WIDTH, before=7, after=7, difference=10, low=7, high=7)
    for difference in comparison.differences:
        rows.print(asdict(difference) | {"figure": _with_radius(difference.figure, comparison.radius_m)})
    print()
    rows = Rows(False, before=9, after=9, id=0)
    for change in comparison.changed:
        rows.print(change)


def _print_thresholds(found: dict[str, Any]) -> None:
    print(f"In 1,000 photos, where a pin is right within {radius_text(found['radius_m'])}:")
    rows = Rows(False, threshold=14, right_pins=10, wrong_pins=10, misses=6, rightly_unlocated=0)
    for row in found["by_threshold"]:
        cells = {name: in_a_thousand(count, found["queries"]) for name, count in row.items()}
        mark = " (in use)" if row["threshold"] == found["threshold"] else ""
        rows.print(cells | {"threshold": f"{row['threshold']:g}{mark}"})


def _print_headline(found: dict[str, Any]) -> None:
    covered = found.get("with_a_reference_in_radius", {})
    rows = Rows(False, figure=_NAME_WIDTH, all=8, **({"with_a_reference_in_radius": 0} if covered else {}))
    times = {f"{stage}_ms": ms for stage, ms in found["mean_ms"].items()}
    for name, value in (found | found["retrieval"] | times).items():
        if not isinstance(value, dict | list):
            figure = _with_radius(name, found["radius_m"])
            rows.print({"figure": figure, "all": value, "with_a_reference_in_radius": covered.get(name)})


def _print_methods(found: dict[str, Any]) -> None:
    rows = Rows(False, figure=_NAME_WIDTH, **dict.fromkeys(found["methods"], 8))
    columns = {method: _flattened(figures) for method, figures in found["methods"].items()}
    for name in columns["fused"]:
        cells = {method: column[name] for method, column in columns.items()}
        rows.print({"figure": _with_radius(name, found["radius_m"]), **cells})


def _flattened(figures: dict[str, Any]) -> dict[str, Any]:
    rates = {
        f"{top} within {radius} m": rate for top, each in figures["hit_rates"].items() for radius, rate in each.items()
    }
    return {name: value for name, value in figures.items() if not isinstance(value, dict | list)} | rates


def _with_radius(name: str, radius_m: float) -> str:
    if name in _BY_RADIUS:
        return f"{name} within {radius_text(radius_m)}"
    return f"{name} within 1 km" if name.startswith(_BY_PLACE) else name

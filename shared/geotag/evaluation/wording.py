"""Figures as text, so that each has one rounding in the terminal and in a report."""

import math


def distance_text(metres: float) -> str:
    if metres < 999.5:
        return f"{metres:.0f} m"
    return f"{metres / 1000:.2g} km" if metres < 10_000 else f"{metres / 1000:,.0f} km"


def radius_text(metres: float) -> str:
    """A radius that was chosen, and so is not rounded."""
    return f"{metres / 1000:,g} km" if metres % 1000 == 0 else f"{metres:,g} m"


def confidence_text(confidence: float) -> str:
    """Rounded down, so that a guess just under the threshold does not seem to reach it."""
    return f"{math.floor(round(confidence * 1000, 6)) / 1000:.3f}"


def in_a_thousand(count: int, photos: int) -> str:
    """A rare outcome still shows as more than none."""
    rate = 1000 * count / max(1, photos)
    return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"

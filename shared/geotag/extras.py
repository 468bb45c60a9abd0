"""Packages that no default needs, and that the extras of pyproject.toml install."""

from collections.abc import Iterator
from contextlib import contextmanager

from geotag.errors import SetupError


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Around the imports of that extra's packages."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f"install geotag-stream with its {extra} extra, as in pip install '.[{extra}]'"
        raise SetupError("missing_extra", f"{feature} needs the package {error.name}: {advice}") from None

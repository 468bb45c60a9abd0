"""Reading another program's JSON as ours."""

from collections.abc import Iterable, Set
from typing import Any

_PHOTO_FIELDS = {"uri", "image_base64"}


class FieldMap:
    """From pairs such as `uri=photo.files.0.url`: our name, and the keys and list positions that lead to its value."""

    def __init__(self, pairs: Iterable[str], names: Set[str]) -> None:
        self._paths = {}
        for pair in pairs:
            name, _, path = map(str.strip, pair.partition("="))
            if name not in names or not path:
                raise ValueError(f"{pair} must be NAME=PATH, where NAME is one of {', '.join(sorted(names))}")
            self._paths[name] = path.split(".")
        if not self._paths.keys() & _PHOTO_FIELDS:
            raise ValueError("it must say where uri or image_base64 is")

    def translate(self, document: dict[str, Any]) -> dict[str, Any] | None:
        """None where the document has no photo at the given place. Fields that are not mapped are left out."""
        ours: dict[str, Any] = {}
        for name, path in self._paths.items():
            if (value := _follow(document, path)) is not None:
                outer, _, inner = name.partition(".")
                parts = ours.get(outer)
                ours[outer] = {**(parts if isinstance(parts, dict) else {}), inner: value} if inner else value
        return ours if ours.keys() & _PHOTO_FIELDS else None


def _follow(node: Any, path: list[str]) -> Any:
    for step in path:
        if isinstance(node, list) and step.isdecimal() and int(step) < len(node):
            node = node[int(step)]
        else:
            node = node.get(step) if isinstance(node, dict) else None
    return node

"""Rendered buildings, each seen from several standpoints. They are synthetic, and placed on Pacific atolls."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

_SIDE = 768
_VIEW = (320, 240)
_WALLS = {
    "Red": (178, 58, 46),
    "Amber": (224, 160, 48),
    "Blue": (52, 96, 178),
    "White": (236, 232, 222),
    "Green": (58, 132, 88),
    "Violet": (128, 76, 160),
    "Slate": (84, 92, 104),
}
_KINDS = ("Lighthouse", "Pyramid", "Bridge", "Dome", "Pagoda", "Wheel", "Castle", "Windmill", "Temple")


@dataclass(frozen=True)
class Scene:
    """The first nine numbers are each a different kind of building."""

    number: int

    @property
    def name(self) -> str:
        return f"{list(_WALLS)[self.number % len(_WALLS)]} {_KINDS[self.number % len(_KINDS)]}"

    @property
    def position(self) -> tuple[float, float]:
        return -14.5 - 0.5 * self.number, -148.0 + 0.7 * self.number

    def view(self, standpoint: int) -> Image.Image:
        random = np.random.default_rng([self.number, standpoint])
        width = _SIDE * random.uniform(0.68, 0.88)
        left, top = (_SIDE - width) * random.uniform(0.2, 0.8), _SIDE * 0.8 - width * random.uniform(0.62, 0.7)
        corners = np.array([(0, 0), (0, 0.75), (1, 0.75), (1, 0)]) * width + (left, top) + random.normal(0, 12, (4, 2))
        quad = corners.clip(0, _SIDE).ravel().tolist()
        view = self._drawing().transform(_VIEW, Image.Transform.QUAD, quad, Image.Resampling.BILINEAR)
        lit = np.asarray(ImageEnhance.Brightness(view).enhance(random.uniform(0.75, 1.1)), float)
        return Image.fromarray((lit + random.normal(0, 4, lit.shape)).clip(0, 255).astype(np.uint8))

    def _drawing(self) -> Image.Image:
        random = np.random.default_rng(self.number)
        sky = np.linspace((90, 140, 210), (215, 228, 240), _SIDE).astype(np.uint8)
        image = Image.fromarray(sky[:, None].repeat(_SIDE, axis=1))
        pen = _Pen(ImageDraw.Draw(image), list(_WALLS.values())[self.number % len(_WALLS)])
        ground = tuple(random.integers((60, 90, 40), (190, 170, 130)).tolist())
        ridge = [(x, 70 - random.uniform(0, 9)) for x in range(0, 101, 5)]
        pen.shape([(0, 100), *ridge, (100, 100)], ground)
        getattr(pen, _KINDS[self.number % len(_KINDS)].lower())()
        return image


class _Pen:
    """Draws in hundredths of the picture. The ground is at 75."""

    _DARK, _PALE = (38, 34, 40), (246, 240, 224)

    def __init__(self, draw: ImageDraw.ImageDraw, wall: tuple[int, ...]) -> None:
        self._draw, self._wall = draw, wall

    def shape(self, points: Sequence[tuple[float, float]], fill: tuple[int, ...] | None = None) -> None:
        self._draw.polygon((np.array(points) * _SIDE / 100).ravel().tolist(), fill or self._wall, self._DARK, 2)

    def band(
        self, top: float, bottom: float, upper: float, lower: float, fill: tuple[int, ...] | None = None, x: float = 50
    ) -> None:
        self.shape([(x - upper, top), (x + upper, top), (x + lower, bottom), (x - lower, bottom)], fill)

    def disc(self, x: float, y: float, radius: float, fill: tuple[int, ...] | None = None) -> None:
        self.shape([_polar(x, y, radius, angle) for angle in range(0, 360, 10)], fill)

    def line(self, *points: tuple[float, float], width: int = 3) -> None:
        self._draw.line((np.array(points) * _SIDE / 100).ravel().tolist(), self._wall, width)

    def lighthouse(self) -> None:
        for level in range(5):
            self.band(
                40 + 7 * level, 47 + 7 * level, 3 + level * 0.7, 3.7 + level * 0.7, self._PALE if level % 2 else None
            )
        self.band(35, 40, 2.5, 2.5, (250, 220, 90))
        self.band(31, 35, 0, 4, self._DARK)

    def pyramid(self) -> None:
        for level in range(9):
            self.band(39 + 4 * level, 43 + 4 * level, 4 + 3 * level, 5 + 3 * level)
        self.band(39, 75, 2, 5, self._PALE)

    def bridge(self) -> None:
        for x in range(10, 91, 2):
            self.line((x, 64 - 24 * np.cos((x - 30) * np.pi / 40) ** 4), (x, 66))
        for x in (30, 70):
            self.band(37, 77, 1, 1.5, x=x)
        self.band(65, 68, 48, 48)

    def dome(self) -> None:
        self.disc(50, 52, 15, (214, 172, 60))
        self.band(54, 75, 24, 24)
        for x in range(32, 69, 9):
            self.disc(x, 64, 2.5, self._DARK)
            self.band(64, 75, 2.5, 2.5, self._DARK, x)

    def pagoda(self) -> None:
        for level in range(5):
            self.band(39 + 8 * level, 43 + 8 * level, 3 + 2 * level, 3 + 2 * level)
            self.band(35 + 8 * level, 39 + 8 * level, 1 + 2 * level, 9 + 2.5 * level, self._DARK)

    def wheel(self) -> None:
        self.line((40, 76), (50, 52), (60, 76), width=9)
        for angle in range(0, 360, 20):
            self.line((50, 52), _polar(50, 52, 19, angle), _polar(50, 52, 19, angle + 20))
            self.disc(*_polar(50, 52, 20, angle), 1.6, self._PALE)

    def castle(self) -> None:
        for x in range(30, 71, 4):
            self.band(55, 59, 1, 1, x=x)
        self.band(58, 75, 24, 24)
        for x in (27, 73):
            self.band(46, 75, 5, 5, x=x)
            self.band(36, 46, 0, 6.5, (170, 60, 40), x)
        self.band(64, 75, 3, 4, self._DARK)

    def windmill(self) -> None:
        self.band(46, 75, 5, 10)
        for angle in range(30, 390, 90):
            self.shape([(50, 49), _polar(50, 49, 20, angle), _polar(50, 49, 20, angle + 16)], self._PALE)

    def temple(self) -> None:
        self.band(52, 75, 24, 24, self._DARK)
        for x in range(26, 75, 6):
            self.band(52, 73, 1.3, 1.6, self._PALE, x)
        self.band(41, 52, 0, 29)
        self.band(73, 77, 28, 31)


def _polar(x: float, y: float, radius: float, degrees: float) -> tuple[float, float]:
    return x + radius * np.cos(np.radians(degrees)), y + radius * np.sin(np.radians(degrees))


def write_scenes(folder: Path, indexed: int = 7, unindexed: int = 2, references: int = 8, queries: int = 2) -> None:
    """index.csv and queries.csv with their pictures. The last scenes are only among the queries."""
    for name, scenes, standpoints in (
        ("index", indexed, range(references)),
        ("queries", indexed + unindexed, range(references, references + queries)),
    ):
        (folder / name).mkdir(parents=True)
        with (folder / f"{name}.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["path", "lat", "lon", "tags", "user"])
            for scene in map(Scene, range(scenes)):
                for standpoint in standpoints:
                    path = f"{name}/{scene.name.lower().replace(' ', '-')}-{standpoint}.jpg"
                    scene.view(standpoint).save(folder / path, quality=90)
                    lat, lon = scene.position + np.random.default_rng(standpoint).normal(0, 0.0002, 2)
                    table.writerow([path, f"{lat:.6f}", f"{lon:.6f}", f"{scene.name};travel", f"user{standpoint}"])

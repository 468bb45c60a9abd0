"""What a photo's words amount to: a region where they are sure, and odds for or against each visual guess."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import filterfalse
from pathlib import Path

import numpy as np

from geotag.arrays import Array
from geotag.cities import country_at, nearest_city
from geotag.geo import Position, to_degrees, valid_position
from geotag.mmlc.classifier import TextClassifier
from geotag.models.logit import Evidence, Weights, probabilities
from geotag.models.tag_places import TagPlaces
from geotag.options import PLACE_M
from geotag.results import Region
from geotag.words.evidence import country_candidates, is_town_or_land, place_candidates
from geotag.words.gazetteer import Place, gazetteer
from geotag.words.mentions import find_mentions, phrases, runs
from geotag.words.tables import Kind

WEIGHTS = Path(__file__).with_name("weights.json")
# A region is never written as GPS, so a wrong one costs less than a wrong pin does.
REGION_THRESHOLD = 0.7
# A region's city is right within this distance.
CITY_M = 25_000
# Photos are tagged with a city from as far away as a day trip. Only beyond that does a name speak against a guess.
AREA_M = 250_000
# Candidates this close are one answer, and their chances add up.
_ONE_ANSWER_M = 12_000
# A word that more likely names no place at all is not held against a guess.
_SPEAKS_AGAINST_FROM = 0.5
# Tags are copied over whole albums, so even the surest are wrong about once in fifty.
_MIN_ODDS = 0.02
# A photo of a sight on a border is tagged with either country.
_BORDER_DEGREES = 0.05
# At the default threshold, the pixels must still reach one half by themselves. So words never make a pin alone.
_ODDS_AT_NAMED_SIGHT = 4.0


@cache
def default_weights() -> Mapping[str, Weights]:
    """For the chances of the `city`, the `area` and the `country`. `python -m tests.benchmarks words` fits them."""
    weights: dict[str, Weights] = json.loads(WEIGHTS.read_text())
    return weights


class Reading:
    def __init__(
        self, tags: Sequence[str], title: str | None, learnt: TagPlaces, weights: Mapping[str, Weights] | None = None
    ) -> None:
        self._weights, self._phrases = weights or default_weights(), phrases(tags, title)
        self._mentions = find_mentions(self._phrases, learnt)
        self._keys = {key for words in self._phrases for _, key in runs(words)}
        self.candidates = place_candidates(self._mentions, self._keys, learnt)

    def region(self, threshold: float = REGION_THRESHOLD) -> Region | None:
        """The city, or else the country, that is right with at least this chance."""
        if found := self.candidates:
            own = probabilities(found.evidence, self._weights["city"])
            are_one = np.linalg.norm(found.points[:, None] - found.points, axis=-1) <= _ONE_ANSWER_M
            chances = are_one @ own
            best = np.where(are_one[chances.argmax()] & (chances >= threshold), own, -1).argmax()
            place = found.places[best]
            if chances[best] >= threshold and place.country and (city := _city_of(place)):
                where = {"country": place.country.decode(), "lat": place.lat, "lon": place.lon}
                return Region(city=city, **where, confidence=round(chances[best], 4))
        code, chance = max(self._country_chances.items(), key=lambda each: each[1], default=(b"", 0))
        if code and chance >= threshold:
            return Region(city=None, country=code.decode(), lat=None, lon=None, confidence=round(chance, 4))
        return None

    def odds(self, points: Array, landmarks: Array, classifier: TextClassifier | None) -> Array:
        """The factor on the odds of a visual guess at each of these points, which lie at these landmarks."""
        named, elsewhere = np.zeros(len(points)), self._in_another_country(points)
        if classifier:
            # A look-alike in the same city bears that city's name too, so such names raise nothing.
            mentioned = {each.key for each in self._mentions}
            keys = self._keys - mentioned | set(filterfalse(is_town_or_land, mentioned))
            named = classifier.scores(keys, landmarks).clip(0, 1)
        if found := self.candidates:
            radii_m = np.array([place.radius_m for place in found.places])
            beyond_m = np.linalg.norm(points[:, None] - found.points, axis=-1) - radii_m
            is_spot = np.array([place.kind == Kind.SIGHT for place in found.places]) & (radii_m <= 2 * PLACE_M)
            named = np.maximum(named, (is_spot & (beyond_m <= 0)).any(axis=1))
            elsewhere = np.maximum(elsewhere, (beyond_m > AREA_M) @ self._area_chances)
        # Words that name the guess's own landmark outweigh the name of a town.
        against = np.maximum(1 - elsewhere * (elsewhere >= _SPEAKS_AGAINST_FROM) * (1 - named), _MIN_ODDS)
        return np.asarray(against * _ODDS_AT_NAMED_SIGHT**named)

    def country_candidates(self) -> tuple[list[bytes], Evidence]:
        by_places: defaultdict[bytes, float] = defaultdict(float)
        if self.candidates:
            for place, chance in zip(self.candidates.places, self._area_chances.tolist(), strict=True):
                by_places[place.country] += chance
        return country_candidates(self._mentions, by_places)

    @cached_property
    def _area_chances(self) -> Array:
        assert self.candidates
        return probabilities(self.candidates.evidence, self._weights["area"])

    @cached_property
    def _country_chances(self) -> dict[bytes, float]:
        codes, evidence = self.country_candidates()
        return (
            dict(zip(codes, probabilities(evidence, self._weights["country"]).tolist(), strict=True)) if codes else {}
        )

    def _in_another_country(self, points: Array) -> Array:
        """The chance of that, for each point. One at sea may belong to any."""
        if not (chances := self._country_chances):
            return np.zeros(len(points))
        around = (_countries_around(*point) for point in points.tolist())
        return np.array([sum(chances[code] for code in chances.keys() - codes) if codes else 0 for codes in around])


@lru_cache(2**14)
def _countries_around(*point: float) -> frozenset[bytes]:
    lat, lon = to_degrees(np.array(point))
    steps = ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))
    probes = (valid_position(lat + north * _BORDER_DEGREES, lon + east * _BORDER_DEGREES) for north, east in steps)
    return frozenset(code.encode() for probe in probes if probe and (code := country_at(probe)))


@lru_cache(2**12)
def _city_of(place: Place) -> str | None:
    if place.name:
        return place.name.decode()
    position = Position(place.lat, place.lon)
    if (nearest := nearest_city(position)) and nearest.city:
        return nearest.city
    town = gazetteer().largest_town(position, CITY_M)
    return town.name.decode() if town else None

"""The towns, sights and countries that a photo's words may mean, and what speaks for each."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from geotag.arrays import Array
from geotag.cities import country_at
from geotag.geo import Position, metres, to_degrees, to_points
from geotag.models.logit import Evidence
from geotag.models.tag_places import TagPlaces
from geotag.words.gazetteer import Commonness, Place, gazetteer
from geotag.words.mentions import Mention
from geotag.words.tables import Kind

# Of the towns that share a name, only these few can win without their country or province being named.
_NAMESAKES = 3
# Names that lie this close support each other, as a city and its district do.
_TOGETHER_M = 30_000
# The word lists end here, and any rarer word counts as this rare.
_RAREST_ZIPF = 3.0
# Commoner than this in English, it is a word like "north", or "island", which is Iceland in German.
_PLAIN_WORD_ZIPF = 4.3


# Of a town of 100,000 people.
_USUAL_SPELLINGS = 30
# From this size on, a city is known abroad.
_METROPOLIS_PEOPLE = 300_000
# Countries and states whose names are also people's, or things'.
_HOMONYMS = {
    "turkey",
    "jordan",
    "chad",
    "georgia",
    "jersey",
    "guinea",
    "reunion",
    "virginia",
    "montana",
    "mali",
    "togo",
}
# With one of these, a town's name more often stands for the trip's base or the district.
_OUT_OF_TOWN = {
    *(
        "mountain",
        "mountains",
        "nationalpark",
        "volcano",
        "glacier",
        "desert",
        "canyon",
        "gorge",
        "valley",
        "waterfall",
    ),
    *("island", "forest", "countryside", "farm", "village", "vineyard", "hiking", "trekking", "safari", "wildlife"),
}


@dataclass(frozen=True)
class _Meanings:
    """Of one name."""

    places: list[tuple[Place, bool]]
    """Its towns and sights, the best known first."""
    countries: frozenset[bytes]
    provinces: frozenset[tuple[bytes, bytes]]
    """Each with its country. The code is empty unless it is a state, which towns can be checked against."""
    country_people: int
    commonness: Commonness


@dataclass(frozen=True)
class _Lands:
    """What some names say of the country and the state."""

    countries: set[bytes]
    by_province: set[bytes]
    states: set[tuple[bytes, bytes]]

    @classmethod
    def of(cls, names: Collection[_Meanings]) -> "_Lands":
        provinces = {province for name in names for province in name.provinces}
        countries = {country for name in names for country in name.countries}
        return cls(countries, {country for country, _ in provinces}, {each for each in provinces if each[1]})


@dataclass(frozen=True)
class Candidates:
    places: list[Place]
    points: Array
    evidence: Evidence


def place_candidates(mentions: Sequence[Mention], words: set[str], learnt: TagPlaces) -> Candidates | None:
    meanings = {mention: _meanings(mention.key) for mention in mentions}
    naming_lands = {mention: each for mention, each in meanings.items() if each.countries or each.provinces}
    found, rows = [], []
    for mention, own in meanings.items():
        # A name is no witness for itself.
        lands = _Lands.of([each for other, each in naming_lands.items() if other != mention])
        for rank, (place, is_main) in enumerate(_learnt_place(mention.key, learnt) + own.places):
            is_abbreviated = place.country == b"US" and place.province.decode().lower() in words
            in_state = is_abbreviated or (place.country, place.province) in lands.states
            if rank < _NAMESAKES * (4 if place.country in lands.countries else 1) or in_state:
                found.append((mention.key, place))
                rows.append(_of_name(mention, own, place, is_main) | _of_lands(lands, place, in_state))
    if not found:
        return None
    evidence = dict(zip(rows[0], np.array([list(row.values()) for row in rows], float).T, strict=True))
    names, places = np.array([key for key, _ in found]), [place for _, place in found]
    points = to_points([place.lat for place in places], [place.lon for place in places])
    are_together, differ = np.linalg.norm(points[:, None] - points, axis=-1) < _TOGETHER_M, names[:, None] != names
    # Beside its country's name, an everyday word does mean the town, and beside its state's, so does a namesake.
    evidence["common_in_country"] = evidence["common"] * evidence["in_country"]
    evidence["lesser_namesake"] *= 1 - evidence["in_state"]
    evidence["supported"] = (are_together & differ).any(axis=1) * 1.0
    evidence["sight_elsewhere"] = (~are_together & differ) @ evidence["sight"].astype(bool) * 1.0
    evidence["out_of_town"] = (1 - evidence["sight"]) * bool(words & _OUT_OF_TOWN)
    return Candidates(places, points, evidence)


def country_candidates(mentions: Sequence[Mention], by_places: Mapping[bytes, float]) -> tuple[list[bytes], Evidence]:
    """`by_places` has each country's chance from its towns and sights."""
    whole, every = (
        _Lands.of([_meanings(each.key) for each in mentions if not each.is_part or parts]) for parts in (False, True)
    )
    plain = _Lands.of([_meanings(each.key) for each in mentions if each.key not in _HOMONYMS])
    codes = sorted({*every.countries, *every.by_province, *by_places} - {b""})
    chances = np.array([by_places.get(code, 0) for code in codes])
    having = {
        "named": every.countries,
        "named_in_part": every.countries - whole.countries,
        "homonym": (every.countries | every.by_province) - plain.countries - plain.by_province,
        "province": every.by_province,
        "state": {country for country, _ in every.states},
    }
    evidence = {name: np.array([code in which for code in codes], float) for name, which in having.items()}
    return codes, evidence | {"places": chances, "sure_places": -np.log1p(-0.99 * chances)}


def is_town_or_land(key: str) -> bool:
    meanings = _meanings(key)
    return bool(meanings.countries or meanings.provinces or (meanings.places and meanings.places[0][0].name))


def _of_name(mention: Mention, meanings: _Meanings, place: Place, is_main: bool) -> dict[str, float]:
    is_town = place.kind == Kind.TOWN
    english, highest, median = (max(zipf - _RAREST_ZIPF, 0) for zipf in meanings.commonness)
    fame = math.log10((1 + place.spellings) / _USUAL_SPELLINGS) if is_town else 0
    metropolis = max(0, math.log10(max(place.people, 1) / _METROPOLIS_PEOPLE))
    # "Paris" is a common word because of the city, and "George" is not.
    obscurity = min(max(1 - fame - metropolis, 0), 1) ** 2 if is_town else 1
    is_in_that_state = (place.country, place.province) in meanings.provinces
    return {
        "people": math.log10(max(place.people, 1000) / 100_000) if is_town else 0,
        "metropolis": metropolis,
        "fame": fame,
        "lesser_namesake": math.log10(_renown(meanings.places[0][0]) / _renown(place)) if is_town else 0,
        "sight": not is_town,
        "wide": math.log10(max(place.radius_m / 10_000, 1)),
        "other_spelling": obscurity * (not is_main),
        "borrowed": not is_main and any(its and each.spellings >= _USUAL_SPELLINGS for each, its in meanings.places),
        "part": mention.is_part,
        "short": obscurity * max(0, 5 - len(mention.key.encode())),
        "common": obscurity * highest,
        "english_word": obscurity**0.5 * max(english - median, 0),
        "spelt_as_a_word": (not is_main) * max(english - median, 0),
        "names_a_country": bool(meanings.countries),
        "city_state": place.country in meanings.countries and place.people > meanings.country_people / 2,
        "names_a_state": any(state for _, state in meanings.provinces) and not (is_in_that_state and metropolis),
        "names_its_province": any(country == place.country for country, _ in meanings.provinces),
    }


def _renown(place: Place) -> float:
    """A sight counts as a metropolis."""
    if place.kind == Kind.SIGHT:
        return _METROPOLIS_PEOPLE * _USUAL_SPELLINGS
    return max(place.people, 1000) * (1 + place.spellings)


def _of_lands(lands: _Lands, place: Place, in_state: bool) -> dict[str, float]:
    in_country = place.country in lands.countries or place.country in lands.by_province
    return {
        "in_country": in_country,
        "other_country": bool(lands.countries) and not in_country,
        "in_state": in_state,
        # Sights have no state on record.
        "other_state": bool(lands.states) and not (in_state if place.kind == Kind.TOWN else in_country),
    }


def _learnt_place(key: str, learnt: TagPlaces) -> list[tuple[Place, bool]]:
    """It counts as a sight, unless the gazetteer knows that place by that name already."""
    if (row := learnt.rows.get(key)) is None:
        return []
    place = _sight_at(*to_degrees(learnt.points[row]), float(learnt.radii_m[row]))
    known = _meanings(key)
    if known.countries or known.provinces:
        return []
    points = to_points([each.lat for each, _ in known.places], [each.lon for each, _ in known.places])
    return [] if (metres(points, learnt.points[row]) < _TOGETHER_M).any() else [(place, True)]


@lru_cache(2**12)
def _sight_at(lat: float, lon: float, radius_m: float) -> Place:
    return Place(Kind.SIGHT, b"", (country_at(Position(lat, lon)) or "").encode(), b"", lat, lon, radius_m, 0, 0)


@lru_cache(2**14)
def _meanings(key: str) -> _Meanings:
    found, commonness = gazetteer().places(key), gazetteer().commonness(key)
    places = [(place, is_main) for place, is_main in found if place.kind in (Kind.TOWN, Kind.SIGHT)]
    places.sort(key=lambda each: -_renown(each[0]))
    is_plain = commonness.english > _PLAIN_WORD_ZIPF
    countries = {place.country for place, is_main in found if place.kind == Kind.COUNTRY and (is_main or not is_plain)}
    provinces = {
        (place.country, place.province)
        for place, _ in found
        if place.kind == Kind.PROVINCE and (place.province or not (is_plain or countries))
    }
    people = max((place.people for place, _ in found if place.kind == Kind.COUNTRY), default=0)
    return _Meanings(places, frozenset(countries), frozenset(provinces), people, commonness)

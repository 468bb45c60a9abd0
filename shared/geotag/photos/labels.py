"""What a user says about a photo. Manifests and messages are checked by the same rules."""

import re
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from geotag.errors import InputError
from geotag.geo import Position, valid_position
from geotag.limits import MAX_TAGS, MAX_TEXT_LENGTH
from geotag.photos.coordinates import parse_coordinate
from geotag.photos.times import parse_time

# English words, then the words that spreadsheets in other languages save.
_YES = {
    *("true", "t", "yes", "y", "1", "1.0", "on", "x", "private"),
    *("wahr", "ja", "vrai", "oui", "verdadero", "vero"),
}
_NO = {*("false", "f", "no", "n", "0", "0.0", "off", "public"), *("falsch", "nein", "faux", "non", "falso")}


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value.strip().replace("−", "-").replace(",", ".") if isinstance(value, str) else value


def _coordinate(hemispheres: str) -> BeforeValidator:
    def parse(value: Any) -> Any:
        if not isinstance(value, str):
            return _number(value)
        # Here one comma marks decimals, unless a point does: XMP's `48,51.5N` is degrees and minutes.
        has_decimal_comma = value.count(",") == 1 and not re.fullmatch(r"\d+,\d+\.\d+[NSEW]", value.strip())
        text = _number(value) if has_decimal_comma else value
        try:
            return float(text)
        except ValueError:
            return parse_coordinate(text, hemispheres)

    return BeforeValidator(parse)


def _metres(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2},\d{3}", value.strip()):
        raise ValueError("the comma could mark decimals or thousands; write the number without it")
    return _number(value)


def _tag_list(value: Any) -> Any:
    return [tag for tag in value.split(";") if tag.strip()] if isinstance(value, str) else value or ()


def _time(value: Any) -> datetime | None:
    if not isinstance(value, str | datetime | None):
        raise ValueError("must be text, like 2024-05-31T14:30:00+02:00")
    return parse_time(value) if isinstance(value, str) else value


def _boolean(value: Any) -> bool | None:
    word = "" if value is None else str(value).strip().lower()
    if word and word not in _YES | _NO:
        raise ValueError("must be true or false")
    return word in _YES if word else None


Time = Annotated[
    datetime,
    PlainSerializer(datetime.isoformat, return_type=str),
    WithJsonSchema({"type": "string", "examples": ["2024-05-31T14:30:00+02:00", "2024:05:31 14:30:00"]}),
]
Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT_LENGTH)]
LATITUDE, LONGITUDE = _coordinate("NS"), _coordinate("EW")
Latitude = Annotated[float, LATITUDE]
Longitude = Annotated[float, LONGITUDE]
Tags = Annotated[
    tuple[Annotated[str, Field(max_length=MAX_TEXT_LENGTH)], ...],
    Field(max_length=MAX_TAGS),
    BeforeValidator(_tag_list),
]


class Checked(BaseModel):
    """Outside input, whose faults are reported as ours and never quote a value that might be a secret."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @classmethod
    def check(cls, fields: object, code: str) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"]))
            if fault["type"] == "too_long" and where == "tags":
                raise InputError("too_many_tags", f"there are more than the limit of {MAX_TAGS} tags") from None
            reason = fault["msg"].removeprefix("Value error, ")
            raise InputError(code, f"{where}: {reason}" if where else reason) from None


class Authorship(Checked):
    """What a sender says of a photo, apart from where it was taken."""

    tags: Tags = ()
    user: Annotated[str, Field(max_length=MAX_TEXT_LENGTH)] | None = None
    title: Annotated[str, Field(max_length=MAX_TEXT_LENGTH)] | None = None
    taken: Annotated[Time | None, BeforeValidator(_time)] = None

    def completed_by(self, other: "Authorship") -> "Authorship":
        said = {name: getattr(self, name) or getattr(other, name) for name in Authorship.model_fields}
        return Authorship.model_construct(**said)

    def as_labels(self, position: Position | None = None) -> "Labels":
        """These four fields and no others, with a position if one is given."""
        said = {name: getattr(self, name) for name in Authorship.model_fields}
        return Labels.model_construct(**said, **(asdict(position) if position else {}))


class Labels(Authorship):
    lat: Latitude | None = None
    lon: Longitude | None = None
    accuracy_m: Annotated[float, Field(ge=0), BeforeValidator(_metres)] | None = None
    landmark: Annotated[str, Field(max_length=MAX_TEXT_LENGTH)] | None = None
    private: Annotated[bool | None, BeforeValidator(_boolean)] = None

    @model_validator(mode="before")
    @classmethod
    def _one_decimal_mark(cls, fields: Any) -> Any:
        lat, accuracy = fields.get("lat"), fields.get("accuracy_m")
        if isinstance(lat, str) and isinstance(accuracy, str) and "," in lat and "." in accuracy:
            raise ValueError("accuracy_m: beside decimal commas, its point may mark thousands; write it without")
        return fields

    @model_validator(mode="after")
    def _names_a_place(self) -> Self:
        if (self.lat is None) != (self.lon is None):
            raise ValueError("lat and lon must be given together")
        if self.position is None and (self.lat or self.lon):
            raise ValueError(f"lat {self.lat}, lon {self.lon} is not on Earth")
        return self

    @property
    def position(self) -> Position | None:
        return None if self.lat is None or self.lon is None else valid_position(self.lat, self.lon, self.accuracy_m)

"""The answer for one photo: the same on the topic, on the command line and in Python."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from geotag.errors import GeotagError


class Location(BaseModel):
    lat: float
    lon: float
    radius_m: float


class Landmark(BaseModel):
    label: str
    score: float


class NearestCity(BaseModel):
    city: str | None
    country: str
    distance_km: float | None


class Region(BaseModel):
    """With a city, it is right within 25 km at this confidence. Without, it names a country. It is never a pin."""

    city: str | None
    country: str
    lat: float | None
    lon: float | None
    confidence: float


class Candidate(BaseModel):
    lat: float
    lon: float
    confidence: float
    references: list[str]


class Failure(BaseModel):
    code: str
    message: str


class Result(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    schema_version: Literal[1] = Field(default=1, alias="schema")
    id: str
    status: Literal["located", "unlocated", "failed"]
    source: Literal["visual", "exif", "time"] | None = None
    confidence: float = 0.0
    location: Location | None = None
    landmark: Landmark | None = None
    place: NearestCity | None = None
    region: Region | None = None
    candidates: list[Candidate] = []
    index_version: int | None = None
    degraded: bool = False
    error: Failure | None = None

    @classmethod
    def failed(cls, id: str, error: GeotagError) -> Self:
        return cls(id=id, status="failed", error=Failure(code=error.code, message=error.message))

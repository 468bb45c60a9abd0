"""What the API offers."""

from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from geotag.errors import GeotagError, InputError, UnavailableError
from geotag.geo import Area, to_degrees
from geotag.index.catalogue import Catalogue
from geotag.limits import MAX_PHOTO_BYTES, MAX_TEXT_LENGTH
from geotag.locating.similar import Similar
from geotag.photos.labels import Authorship
from geotag.photos.sources import content_id
from geotag.results import Failure, Result
from geotag_workers.api.admission import Admission
from geotag_workers.api.explanation import Explanation, explanation_of
from geotag_workers.api.page import page_routes
from geotag_workers.intake.events import Near
from geotag_workers.serving.access import is_loopback, shows_token
from geotag_workers.serving.service import LocatingService, count
from geotag_workers.settings import Settings

_BINARY = {"type": "string", "format": "binary"}
_TAKES_A_PHOTO = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": _BINARY},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"photo": _BINARY}}},
        },
    }
}


class Refusal(BaseModel):
    error: Failure


class NamedLandmark(BaseModel):
    label: str
    lat: float
    lon: float


User = Annotated[str | None, Query(description="Who is asking. Their private references are searched too.")]


class Hint(BaseModel):
    id: Annotated[str | None, Query(max_length=MAX_TEXT_LENGTH, description="Default: from the photo's hash.")] = None
    near_lat: float | None = None
    near_lon: float | None = None
    near_radius_m: float | None = None
    user: User = None
    tags: Annotated[list[str], Query(description="Repeat it, or split the tags by semicolons.")] = []
    title: str | None = None
    taken: Annotated[str | None, Query(description="The capture time, like 2024-05-31T14:30:00+02:00.")] = None

    def said(self) -> Authorship:
        return Authorship.check(self.model_dump() | {"tags": ";".join(self.tags)}, "bad_message")

    def area(self) -> Area | None:
        given = {"lat": self.near_lat, "lon": self.near_lon, "radius_m": self.near_radius_m}
        if all(value is None for value in given.values()):
            return None
        try:
            return Near.check(given, "bad_message").area
        except InputError as error:
            raise InputError(error.code, f"near_{error.message}") from None

    def id_for(self, photo: bytes) -> str:
        return self.id or content_id(photo)


def make_app(settings: Settings, service: LocatingService, admission: Admission) -> FastAPI:
    async def admit(request: Request) -> None:
        if settings.api_token:
            if not shows_token(request.headers.get("authorization", ""), settings.api_token):
                raise HTTPException(401, "the token is missing or wrong", {"www-authenticate": "Bearer"})
            return
        # With no token, another site's page in the user's browser must not reach the index, under any name.
        own = f"{request.url.scheme}://{request.url.netloc}"
        if not is_loopback(request.url.hostname or "") or request.headers.get("origin", own) != own:
            raise HTTPException(403, "without a token, only loopback and this page may call")

    refusals: dict[int | str, dict[str, Any]] = {code: {"model": Refusal} for code in (400, 401, 403, 413, 422, 503)}
    api = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False)), Depends(admit)], responses=refusals)
    catalogue = Catalogue(service.geotagger.index.store)

    @api.post("/locate", openapi_extra=_TAKES_A_PHOTO, responses={422: {"model": Result}})
    async def locate(request: Request, response: Response, hint: Annotated[Hint, Query()]) -> Result:
        """Where the photo was taken. One that cannot be decoded gets a `failed` result, with status 422."""
        near, said = hint.area(), hint.said()
        result = await admission.work_on(
            request, lambda photo: service.locate(photo, hint.id_for(photo), near, None, said)
        )
        count(result)
        response.status_code = 422 if result.error else 200
        return result

    @api.post("/explain", openapi_extra=_TAKES_A_PHOTO, responses={422: {"model": Explanation}})
    async def explain(request: Request, response: Response, hint: Annotated[Hint, Query()]) -> Explanation:
        """The result, with the evidence for its best guess."""
        near, said = hint.area(), hint.said()

        def work(photo: bytes) -> Explanation:
            return explanation_of(
                service.examine(photo, hint.id_for(photo), near, None, said), catalogue, settings.threshold
            )

        explanation = await admission.work_on(request, work)
        count(explanation.result)
        response.status_code = 422 if explanation.result.error else 200
        return explanation

    @api.post("/similar", openapi_extra=_TAKES_A_PHOTO)
    async def similar(
        request: Request, count: Annotated[int, Query(ge=1, le=1000)] = 10, user: User = None
    ) -> list[Similar]:
        """The indexed photos of what this one shows, best first."""
        return await admission.work_on(request, lambda photo: service.geotagger.similar(photo, count, user=user))

    @api.get("/landmarks")
    def landmarks() -> list[NamedLandmark]:
        """The index's public landmarks that have a name."""
        if (snapshot := service.geotagger.index.snapshot) is None:
            return []
        places = ((each.label, *to_degrees(each.centre)) for each in snapshot.models.landmarks.listed())
        return [NamedLandmark(label=label, lat=lat, lon=lon) for label, lat, lon in places if label]

    # Behind the token, since a tile server's address may hold the operator's key.
    @api.get("/page-settings", include_in_schema=False)
    def page_settings() -> dict[str, Any]:
        return {
            "max_photo_bytes": MAX_PHOTO_BYTES,
            "tile_url": settings.tile_url,
            "tile_attribution": settings.tile_attribution,
        }

    # The usual documentation pages load their scripts from the internet.
    app = FastAPI(title="geotag", version=version("geotag-stream"), docs_url=None, redoc_url=None)
    app.include_router(api)
    app.include_router(page_routes(settings.tile_url))
    for kind in (GeotagError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    return app


def _refuse(_request: Request, error: Exception) -> Response:
    headers: Any = None
    if isinstance(error, HTTPException):
        status, headers, failure = error.status_code, error.headers, Failure(code="forbidden", message=error.detail)
    elif isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        status, failure = 400, Failure(code="bad_message", message=f"{fault['loc'][-1]}: {fault['msg']}")
    else:
        assert isinstance(error, GeotagError)
        failure = Failure(code=error.code, message=error.message)
        if isinstance(error, InputError):
            status = {"too_many_bytes": 413, "bad_message": 400}.get(error.code, 422)
        else:
            status, headers = 503, {"retry-after": "2"} if isinstance(error, UnavailableError) else None
    return JSONResponse(Refusal(error=failure).model_dump(), status, headers)

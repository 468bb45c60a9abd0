"""`geotag index landmarks`."""

from typing import Annotated

import typer

from geotag_workers.cli.flags import AsJson, with_settings
from geotag_workers.cli.output import Rows, note
from geotag_workers.settings import Settings

app = typer.Typer()
Which = Annotated[str, typer.Argument(metavar="LANDMARK", help="Its name, or its number in the list.")]


@app.callback(invoke_without_command=True)
@with_settings("index")
def list_landmarks(settings: Settings, context: typer.Context, as_json: AsJson = False) -> None:
    """List the public landmarks, or rename or hide one."""
    from geotag.geo import to_degrees
    from geotag.index.store import Store
    from geotag.locating.presets import load_models

    if context.invoked_subcommand:
        return
    store, rows = Store(settings.index_location), Rows(as_json, number=6, lat=11, lon=12, photos=7, hidden=6, label=0)
    for landmark in store.with_latest(lambda state: load_models(store, state)).landmarks.listed(everything=True):
        lat, lon = to_degrees(landmark.centre)
        shown = {"label": landmark.label, "photos": landmark.photos, "hidden": landmark.hidden}
        rows.print({"number": landmark.numbers[0], "lat": lat, "lon": lon, **shown})


@app.command()
@with_settings("index")
def rename(settings: Settings, context: typer.Context, which: Which, name: str) -> None:
    """Give a landmark a name that trainings keep. Landmarks that get the same name are one."""
    _name(settings, context, which, name.strip())


@app.command()
@with_settings("index")
def hide(settings: Settings, context: typer.Context, which: Which) -> None:
    """Keep a landmark's name out of all answers, until it is renamed. Its photos still give pins."""
    _name(settings, context, which, None)


def _name(settings: Settings, context: typer.Context, which: str, label: str | None) -> None:
    from geotag.indexing.naming import name_landmarks
    from geotag_workers.serving.writing import open_writer

    if context.parent and context.parent.params["index"] and not context.params["index"]:
        settings = settings.model_copy(update={"index": context.parent.params["index"]})
    note(f"{settings.index}: version {name_landmarks(open_writer(settings), which, label).version}")

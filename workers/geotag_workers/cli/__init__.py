"""The `geotag` command. Heavy libraries are imported inside the commands, so that --help is quick."""

import gc
import io
import sys

import typer

from geotag.errors import GeotagError
from geotag_workers.cli import checking, collecting, evaluation, index, photos, processes, retagging, topics

app = typer.Typer(
    help="Says where a photo was taken, and which landmark it shows.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(photos.app)
index.app.command()(checking.check)
app.add_typer(index.app, name="index")
app.command()(collecting.collect)
app.add_typer(evaluation.app)
app.add_typer(processes.app)
app.add_typer(topics.app)
app.command()(retagging.retag)


def main() -> None:
    gc.freeze()  # or the exit would search all that is imported for garbage, which takes a sixth of `--help`
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the terminal's encoding
    try:
        app(prog_name="geotag")
    except GeotagError as error:
        print(f"geotag: {error.message} [{error.code}]", file=sys.stderr)
        sys.exit(2)

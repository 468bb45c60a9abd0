"""Commands that talk to the topics."""

import json
from itertools import islice
from typing import Annotated, Literal

import typer

from geotag.errors import InputError
from geotag.results import Result
from geotag_workers.cli.flags import KAFKA, AsJson, with_settings
from geotag_workers.cli.output import ResultRows, Rows, note, progress
from geotag_workers.cli.photos import Sources, list_entries
from geotag_workers.settings import Settings

app = typer.Typer()
topics_app = typer.Typer(help="Set up the topics.", no_args_is_help=True)
dead_app = typer.Typer(help="See and retry what could not be used.", no_args_is_help=True)
app.add_typer(topics_app, name="topics")
app.add_typer(dead_app, name="dead")
Code = Annotated[str | None, typer.Option(help="Only those with this error code.")]


@topics_app.command()
@with_settings(*KAFKA)
def create(
    settings: Settings,
    partitions: Annotated[int, typer.Option(min=1, help="The most workers that can share a topic.")] = 12,
    replicas: Annotated[int | None, typer.Option(min=1, help="Default: the cluster's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Create those of the four topics that do not exist."""
    from geotag_workers.streaming.topics import create_topics

    rows = Rows(as_json, status=8, topic=0)
    for topic, created in create_topics(settings, partitions, replicas).items():
        rows.print({"topic": topic, "status": "created" if created else "exists"})


@app.command()
@with_settings(*KAFKA)
def send(
    settings: Settings,
    sources: Sources,
    labeled: Annotated[bool, typer.Option("--labeled", help="Send them to the index, with their positions.")] = False,
    as_json: AsJson = False,
) -> None:
    """Put photos on the queue."""
    from geotag_workers.streaming.uploading import send_entries

    entries, rows, failures = list_entries(sources, labeled=labeled), ResultRows(as_json), 0
    for entry, error in progress(send_entries(settings, entries, labeled=labeled), len(entries), "sending"):
        if error:
            rows.print_result(Result.failed(entry.id, entry.blame(error)))
            failures += 1
    note(f"sent {len(entries) - failures} photos")
    raise typer.Exit(bool(failures))


@app.command()
@with_settings(*KAFKA)
def forget(settings: Settings, user: str) -> None:
    """Have the indexer remove all of a user's photos, by a message."""
    from geotag_workers.streaming.uploading import send_forgetting

    send_forgetting(settings, user)


@app.command()
@with_settings(*KAFKA)
def tail(
    settings: Settings,
    from_start: Annotated[bool, typer.Option("--from-start/--new", help="Begin with the earliest result.")] = True,
    follow: Annotated[bool, typer.Option(help="Go on waiting for more.")] = True,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print results as they arrive."""
    from geotag_workers.streaming.topics import read_records

    rows = ResultRows(as_json)
    for result in islice(read_records(settings, settings.located_topic, Result, from_start, follow), count):
        rows.print_result(result)


@app.command()
def schema(message: Literal["upload", "labeled", "forget", "result", "dead-letter"]) -> None:
    """Print a message's JSON Schema."""
    from geotag_workers.intake.schemas import schema_of

    print(json.dumps(schema_of(message), indent=2))


@dead_app.command("list")
@with_settings(*KAFKA)
def list_dead(settings: Settings, code: Code = None, as_json: AsJson = False) -> None:
    """List dead letters, without the messages that they hold."""
    from geotag_workers.streaming.retrying import read_dead_letters

    rows = Rows(as_json, code=16, source=28, id=30, message=0)
    for letter in read_dead_letters(settings, code, []):
        cells = {"id": letter.id, "source": str(letter.source), **letter.error.model_dump()}
        rows.print(letter.model_dump(mode="json", exclude={"original"}), cells)


@dead_app.command()
@with_settings(*KAFKA)
def retry(
    settings: Settings,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Default: all.")] = None,
    code: Code = None,
    as_json: AsJson = False,
) -> None:
    """Put dead letters' messages back on the topic that they came from."""
    from geotag_workers.streaming.retrying import retry_dead_letters

    rows, outcomes = ResultRows(as_json), list(retry_dead_letters(settings, code, ids or []))
    failures = [(id, error) for id, error in outcomes if isinstance(error, InputError)]
    for id, error in failures:
        rows.print_result(Result.failed(id, error))
    note(f"sent {len(outcomes) - len(failures)} messages again")
    raise typer.Exit(bool(failures))

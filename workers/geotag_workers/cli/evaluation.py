"""Commands that say how good the answers are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from geotag.errors import SetupError
from geotag.files import writing
from geotag.parallel import map_in_order
from geotag_workers.cli.flags import KAFKA, LOCATING, SHARD_CALLS, AsJson, with_settings
from geotag_workers.cli.output import Rows, note, progress
from geotag_workers.cli.photos import loaded_geotagger
from geotag_workers.settings import Settings

if TYPE_CHECKING:
    from geotag.evaluation.runs import EvaluatedResult

app = typer.Typer()
Radius = Annotated[
    float | None, typer.Option(min=1, help="Right means within this. Default: 1000 with kinds, else 25.")
]
ExcludeUploader = Annotated[bool, typer.Option("--exclude-uploader", help="Hide a query's user's photos from it.")]
Output = Annotated[Path | None, typer.Option(dir_okay=False, help="Write the run here, as JSON Lines.")]


def _time(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


Time = Annotated[
    datetime | None, typer.Option(parser=_time, metavar="TIME", help="ISO 8601; UTC unless it says otherwise.")
]


@app.command()
@with_settings(*LOCATING, *SHARD_CALLS)
def evaluate(
    settings: Settings,
    queries: Annotated[str, typer.Argument(help="A SOURCE with known positions, or a run.")],
    radius_m: Radius = None,
    exclude_uploader: ExcludeUploader = False,
    output: Output = None,
    report: Annotated[Path | None, typer.Option(dir_okay=False, help="Write an HTML report here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure every method against known positions."""
    from geotag.evaluation.figures import figures
    from geotag.evaluation.report import render_report
    from geotag.evaluation.runs import Evaluator, is_run, list_queries, read_run
    from geotag.index.catalogue import Catalogue
    from geotag.index.store import Store

    if Path(queries).resolve() in [path.resolve() for path in (output, report) if path]:
        raise SetupError("bad_setting", f"{queries} would be written over")
    with writing(output) as write_run, writing(report) as write_report:
        if is_run(Path(queries)):
            run = read_run(Path(queries))
        else:
            listed, evaluator = list_queries(queries), Evaluator(loaded_geotagger(settings), exclude_uploader)
            evaluated = map_in_order(lambda query: evaluator(query[0].id, *query), listed, settings.threads)
            run = list(progress(evaluated, len(listed), "evaluating"))
        for query in run:
            write_run(query.model_dump_json().encode() + b"\n")
        found = figures(run, radius_m)
        if report:
            write_report(
                render_report(run, found, Catalogue(Store(settings.index)) if settings.index else None).encode()
            )
    for query in run:
        if query.error:
            note(f"{query.id}: {query.error.message} [{query.error.code}]")
    if not found["queries"]:
        raise SetupError("no_photos", f"no photo in {queries} has a known position")
    _print_figures(found, as_json)
    raise typer.Exit(bool(found["failed"]))


@app.command()
def compare(
    before: Path,
    after: Path,
    radius_m: Radius = None,
    tolerance: Annotated[float, typer.Option(min=0, help="The points that a figure may lose.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Compare two runs. Exits with 1 when the second is worse by more than chance."""
    from geotag.evaluation import comparison
    from geotag.evaluation.runs import read_run

    found = comparison.compare(read_run(before), read_run(after), radius_m)
    if as_json:
        Rows(as_json).print(asdict(found) | {"worse": found.is_worse(tolerance)})
    else:
        differences, changes = (
            Rows(False, figure=20, before=7, after=7, difference=10, low=7, high=7),
            Rows(False, before=9, after=9, id=0),
        )
        for difference in found.differences:
            differences.print(asdict(difference))
        print()
        for change in found.changed:
            changes.print(change)
    raise typer.Exit(found.is_worse(tolerance))


@app.command()
@with_settings(*LOCATING, *SHARD_CALLS, *KAFKA, "photo_roots", "fetch_deadline_s")
def replay(
    settings: Settings,
    topic: Annotated[str | None, typer.Option(help="Default: the uploads.")] = None,
    partition: Annotated[list[int] | None, typer.Option(help="Default: all.")] = None,
    from_offset: Annotated[int | None, typer.Option(min=0, help="In each partition.")] = None,
    to_offset: Annotated[int | None, typer.Option(min=0, help="The first one left out.")] = None,
    since: Time = None,
    until: Time = None,
    truth: Annotated[str | None, typer.Option(help="A manifest of true positions, by id.")] = None,
    exclude_uploader: ExcludeUploader = False,
    timings: Annotated[bool, typer.Option("--timings", help="Record each stage's time, which never repeats.")] = False,
    output: Output = None,
    to_topic: Annotated[str | None, typer.Option(help="Write the run to this topic.")] = None,
) -> None:
    """Run a range of a topic again, blind to the photos' own positions."""
    from geotag.evaluation.runs import Evaluator, list_queries
    from geotag_workers import replay as replaying
    from geotag_workers.intake.decoders import DecoderPool
    from geotag_workers.streaming.connection import reader
    from geotag_workers.streaming.ranges import OffsetRange
    from geotag_workers.streaming.topics import require_topics

    wanted = OffsetRange(topic or settings.uploaded_topic, partition, from_offset, to_offset, since, until)
    live = {wanted.topic, settings.uploaded_topic, settings.located_topic, settings.labeled_topic, settings.dead_topic}
    if to_topic in live or not (output or to_topic):
        raise SetupError("bad_setting", "a replay needs --output, or a --to-topic that is not one of the live topics")
    require_topics(settings, *filter(None, [wanted.topic, to_topic]))
    truths = {entry.id: known for entry, known in list_queries(truth)} if truth else {}
    geotagger = replace(loaded_geotagger(settings), decoder=DecoderPool(settings.decode_deadline_s))
    evaluator, failed = (
        Evaluator(geotagger, exclude_uploader, keeps_times=timings, keeps_thumbnails=not to_topic),
        False,
    )
    with reader(settings) as consumer, writing(output) as write, _sending(settings, to_topic) as send:
        spans = wanted.spans(consumer)
        for partition_, span in spans.items():
            note(f"partition {partition_.partition}: offsets {span.start} to {max(span.start, span.stop)}")
        for results in progress(
            replaying.replay(settings, consumer, spans, evaluator, truths), sum(map(len, spans.values())), "replaying"
        ):
            for result in results:
                write(result.model_dump_json().encode() + b"\n")
                send(result)
                failed |= result.status == "failed"
    note(f"replayed against version {geotagger.index.snapshot and geotagger.index.snapshot.state.version}")
    raise typer.Exit(failed)


@contextmanager
def _sending(settings: Settings, topic: str | None) -> "Iterator[Callable[[EvaluatedResult], object]]":
    from geotag_workers.streaming.connection import producer

    if topic is None:
        yield lambda _: None
        return
    with producer(settings) as client:
        yield lambda result: client.send(topic, result.model_dump_json().encode(), result.id.encode()).get()


def _print_figures(found: dict[str, Any], as_json: bool) -> None:
    if as_json:
        Rows(as_json).print(found)
        return
    covered = found.get("with_a_reference_in_radius", {})
    rows = Rows(False, figure=24, all=8, **({"with_a_reference_in_radius": 0} if covered else {}))
    for name, value in (
        found | found["retrieval"] | {f"{stage}_ms": ms for stage, ms in found["mean_ms"].items()}
    ).items():
        if not isinstance(value, dict):
            rows.print({"figure": name, "all": value, "with_a_reference_in_radius": covered.get(name)})
    print()
    rows = Rows(False, figure=24, **dict.fromkeys(found["methods"], 8))
    columns = {method: _flattened(figures) for method, figures in found["methods"].items()}
    for name in columns["fused"]:
        rows.print({"figure": name, **{method: column[name] for method, column in columns.items()}})


def _flattened(figures: dict[str, Any]) -> dict[str, Any]:
    rates = {
        f"{top} within {radius} m": rate for top, each in figures["hit_rates"].items() for radius, rate in each.items()
    }
    return {name: value for name, value in figures.items() if not isinstance(value, dict | list)} | rates

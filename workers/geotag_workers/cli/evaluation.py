"""Commands that say how good the answers are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geotag.errors import SetupError
from geotag.files import writing
from geotag.options import PLACE_M
from geotag.parallel import map_in_order
from geotag_workers.cli.figures import print_comparison, print_figures
from geotag_workers.cli.flags import KAFKA, LOCATING, SHARD_CALLS, AsJson, with_settings
from geotag_workers.cli.output import Rows, note, progress
from geotag_workers.cli.photos import User, loaded_geotagger
from geotag_workers.settings import Settings

if TYPE_CHECKING:
    from geotag.evaluation.runs import EvaluatedResult

app = typer.Typer()
Radius = Annotated[float, typer.Option(min=1, help="An answer is right within this many metres of the truth.")]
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
    context: typer.Context,
    queries: Annotated[str, typer.Argument(help="A SOURCE with known positions, or a run.")],
    radius_m: Radius = PLACE_M,
    user: User = None,
    exclude_uploader: ExcludeUploader = False,
    output: Output = None,
    report: Annotated[Path | None, typer.Option(dir_okay=False, help="Write an HTML report here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure every method against known positions."""
    from geotag.evaluation.figures import figures
    from geotag.evaluation.rejudging import at_threshold
    from geotag.evaluation.runs import Evaluator, is_run, list_queries, read_run
    from geotag.index.catalogue import Catalogue
    from geotag.index.store import Store
    from geotag.photos.labels import Authorship

    if report:  # its extra may be missing, which is better heard before the photos are located
        from geotag.evaluation.report import render_report
    if Path(queries).resolve() in [path.resolve() for path in (output, report) if path]:
        raise SetupError("bad_setting", f"{queries} would be written over")
    with writing(output) as write_run, writing(report) as write_report:
        if is_run(Path(queries)):
            _refuse_idle_flags(context, queries)
            run = read_run(Path(queries))
            if "threshold" in settings.model_fields_set:
                run = [at_threshold(query, settings.threshold) for query in run]
        else:
            listed, evaluator = list_queries(queries), Evaluator(loaded_geotagger(settings), exclude_uploader)
            said = Authorship.check({"user": user}, "bad_setting")
            evaluated = map_in_order(lambda query: evaluator(query[0].id, *query, said=said), listed, settings.threads)
            run = list(progress(evaluated, len(listed), "evaluating"))
        for query in run:
            write_run(query.model_dump_json().encode() + b"\n")
        found = figures(run, radius_m)
        if report:
            catalogue = Catalogue(Store(settings.index)) if settings.index else None
            write_report(render_report(run, found, catalogue).encode())
    for query in run:
        if query.error:
            note(f"{query.id}: {query.error.message} [{query.error.code}]")
    if not found["queries"]:
        raise SetupError("no_photos", f"no photo in {queries} has a known position")
    if as_json:
        Rows(as_json).print(found)
    else:
        print_figures(found)
    raise typer.Exit(bool(found["failed"]))


def _refuse_idle_flags(context: typer.Context, run: str) -> None:
    """A run's photos have been located already. Variables are let pass, since they are set for other commands too."""
    given = {name for name in (*LOCATING, *SHARD_CALLS) if context.params[name] is not None}
    given |= {name for name in ("exclude_uploader", "user") if context.params[name]}
    if idle := sorted(given - {"threshold", "index"}):
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in idle)
        raise SetupError("bad_setting", f"{flags} cannot change {run}, a finished run; evaluate or replay its photos")
    if "index" in given and not context.params["report"]:
        raise SetupError("bad_setting", f"{run} is a finished run, so --index only gives --report its pictures")


@app.command()
def compare(
    before: Path,
    after: Path,
    radius_m: Radius = PLACE_M,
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
        print_comparison(found)
    raise typer.Exit(found.is_worse(tolerance))


@app.command()
@with_settings(*LOCATING, *SHARD_CALLS, *KAFKA, "photo_roots", "fetch_deadline_s", "upload_fields", "labeled_fields")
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

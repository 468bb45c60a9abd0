"""`geotag retag`: new answers for old uploads."""

from collections import Counter
from dataclasses import replace
from typing import Annotated

import typer

from geotag_workers.cli.evaluation import Time
from geotag_workers.cli.flags import KAFKA, LOCATING, SHARD_CALLS, AsJson, with_settings
from geotag_workers.cli.output import ResultRows, note, progress
from geotag_workers.cli.photos import loaded_geotagger
from geotag_workers.settings import Settings


@with_settings(*LOCATING, *SHARD_CALLS, *KAFKA, "photo_roots", "fetch_deadline_s", "upload_fields")
def retag(
    settings: Settings,
    since: Time = None,
    until: Time = None,
    restart: Annotated[bool, typer.Option("--restart", help="Begin again, and do not resume a stopped run.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the new answers, and publish none.")] = False,
    as_json: AsJson = False,
) -> None:
    """Locate past uploads that got no pin again, and publish the answers that are new."""
    from geotag_workers import retag as retagging
    from geotag_workers.cli.bookmarks import Bookmark
    from geotag_workers.intake.decoders import DecoderPool
    from geotag_workers.streaming.connection import producer, reader
    from geotag_workers.streaming.ranges import OffsetRange
    from geotag_workers.streaming.topics import require_topics

    wanted, located = OffsetRange(settings.uploaded_topic, since=since, until=until), settings.located_topic
    require_topics(settings, wanted.topic, located)
    geotagger = replace(loaded_geotagger(settings), decoder=DecoderPool(settings.decode_deadline_s))
    assert geotagger.index.snapshot
    setup = geotagger.index.snapshot.state.uid, settings.threshold, settings.method, geotagger.tuning
    bookmark = Bookmark("retag", settings.brokers, wanted, located, *setup, dry_run)
    if restart:
        bookmark.offsets.clear()
    if bookmark.offsets:
        note("resuming a stopped run; --restart begins again")
    rows, counts = ResultRows(as_json), Counter[str]()
    with reader(settings) as uploads, reader(settings) as results, producer(settings) as client, bookmark:
        note("reading the earlier results and uploads")
        unpinned, spans = retagging.Unpinned(results, located), bookmark.rest_of(wanted.spans(uploads))
        retagged = retagging.retag(settings, uploads, spans, geotagger, unpinned)
        for each in progress(retagged, sum(map(len, spans.values())), "retagging", prints_rows=True):
            for result in each.results:
                counts["tried"] += 1
                if result.error:
                    counts["failed"] += 1
                    note(f"{result.id}: {result.error.message} [{result.error.code}]")
                elif unpinned.is_bettered_by(result):
                    if not dry_run:
                        value, headers = result.model_dump_json().encode(), each.message.trace_headers
                        client.send(located, value, result.id.encode(), headers).get()
                    counts["pins" if result.location else "regions"] += 1
                    rows.print_result(result)
            bookmark.move_past(each.message)
    new = f"{counts['pins']} new pins and {counts['regions']} new regions"
    note(f"tried {counts['tried']} uploads, and {'would publish' if dry_run else 'published'} {new}")
    raise typer.Exit(bool(counts["failed"]))

"""`geotag index check`."""

from dataclasses import asdict
from typing import Annotated

import typer

from geotag_workers.cli.flags import FEATURES, TRAINING, AsJson, with_settings
from geotag_workers.cli.output import Rows, note
from geotag_workers.settings import Settings


@with_settings(*FEATURES, *TRAINING)
def check(
    settings: Settings,
    repair: Annotated[
        bool, typer.Option("--repair", help="Mend the damage, and drop the photos that are lost.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check every file against its checksum, and name the photos that are lost."""
    from geotag.index.store import Store
    from geotag.index.writer import IndexWriter
    from geotag.indexing.checking import IndexCheck
    from geotag_workers.serving.options import extractor_options, training_options

    writer, rows, found = IndexWriter(Store(settings.index_location)), Rows(as_json, path=52, remedy=54, lost=0), []
    for damage in IndexCheck(writer, extractor_options(settings), training_options(settings), repair=repair).run():
        rows.print(asdict(damage))
        found.append(damage)
    lost = sum(len(damage.lost) for damage in found)
    left = [damage for damage in found if not (repair and damage.is_repairable)]
    advice = "; mend them with --repair" if left and not repair else ""
    note(f"{len(found)} damaged files, {len(found) - len(left)} repaired, {lost} photos lost{advice}")
    raise typer.Exit(bool(left or lost))

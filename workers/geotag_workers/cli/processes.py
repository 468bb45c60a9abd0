"""`geotag run`: the long-running processes. And `geotag demo`, which runs some of them."""

from pathlib import Path
from typing import Annotated

import typer

from geotag_workers.cli.flags import CONSUMING, FEATURES, LOCATING, METRICS, SHARD_CALLS, TRAINING, with_settings
from geotag_workers.observability.logs import log_as_json
from geotag_workers.serving.memory import fix_malloc_thresholds
from geotag_workers.settings import Settings

app = typer.Typer()
run = typer.Typer(help="Run one of the service's processes.", no_args_is_help=True)
app.add_typer(run, name="run")


@run.callback()
def set_up_process() -> None:
    log_as_json()
    fix_malloc_thresholds()


@run.command()
@with_settings(*LOCATING, *SHARD_CALLS, *CONSUMING, "upload_fields", *METRICS, "poll_s", "cache_ttl_s", "audit_share")
def tagger(settings: Settings) -> None:
    """Locate the uploads, and publish the results."""
    from geotag_workers.tagger import run_tagger

    run_tagger(settings)


@run.command()
@with_settings(
    *FEATURES,
    *CONSUMING,
    "labeled_fields",
    "learn_from_uploads",
    "upload_fields",
    "landmark_users",
    *METRICS,
    "publish_photos",
    "publish_after_s",
    "compact_every_s",
    "keep_versions_s",
)
def indexer(settings: Settings) -> None:
    """Keep the index in step with the labeled photos, and with --learn-from-uploads with the uploads."""
    from geotag_workers.indexer import run_indexer

    run_indexer(settings)


@run.command()
@with_settings("index", *TRAINING, "train_after_share", "train_after_s", "poll_s", *METRICS)
def trainer(settings: Settings) -> None:
    """Train again as the index changes."""
    from geotag_workers.trainer import run_trainer

    run_trainer(settings)


@run.command()
@with_settings(
    "index",
    "shards",
    "shard_number",
    "shard_listen",
    "shard_cert_file",
    "shard_key_file",
    "shard_plaintext",
    "threads",
    "poll_s",
    *METRICS,
)
def shard(settings: Settings) -> None:
    """Serve one shard of the index from memory."""
    from geotag_workers.shards.server import run_shard

    run_shard(settings)


@run.command()
@with_settings(
    "api_listen",
    "tile_url",
    "tile_attribution",
    *LOCATING,
    *SHARD_CALLS,
    *METRICS,
    "decode_deadline_s",
    "poll_s",
    "cache_ttl_s",
    "audit_share",
)
def api(settings: Settings) -> None:
    """Locate photos over HTTP, and serve a page for trying it."""
    from geotag_workers.api.server import run_api

    run_api(settings)


@app.command()
def demo(
    photos: Annotated[
        Path | None, typer.Option(help="Geotagged photos, or a folder with index.csv and queries.csv.")
    ] = None,
) -> None:
    """Run a broker and a tagger on loopback, and send photos through them."""
    from geotag_workers.cli.demo import run_demo

    raise typer.Exit(run_demo(photos))

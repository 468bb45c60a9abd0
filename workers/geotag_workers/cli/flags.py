"""Flags for settings, made from the Settings class so that each is described once."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from geotag_workers.settings import Settings

Command = Callable[..., None]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines rather than a table.")]

FEATURES = ("index", "model", "witness_model", "device", "threads")
LOCATING = (
    *(*FEATURES, "threshold", "method", "shards", "index_version"),
    *(
        "dvem_a",
        "dvem_b",
        "dvem_delta",
        "dvem_theta",
        "dvem_d",
        "shortlist",
        "glance",
        "quick",
        "witness",
        "locations_by_landmark",
    ),
)
TRAINING = ("landmark_users", "mmlc_text", "word_model", "mmlc_refinement", "mmlc_grid")
SHARD_CALLS = ("shard_addresses", "shard_ca_file", "shard_plaintext", "shard_deadline_s", "allow_degraded")
KAFKA = (
    *("brokers", "uploaded_topic", "located_topic", "labeled_topic", "dead_topic", "max_message_bytes"),
    *("kafka_tls", "kafka_ca_file", "kafka_cert_file", "kafka_key_file"),
    *("sasl_mechanism", "sasl_username", "sasl_token_url", "sasl_scope", "sasl_token_file", "sasl_plaintext"),
)
CONSUMING = (
    *KAFKA,
    *("group", "start_from", "session_timeout_s"),
    *("photo_roots", "fetch_deadline_s", "in_flight_bytes", "decode_deadline_s"),
)
METRICS = ("metrics_host", "metrics_port", "stuck_after_s")


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command a flag for each of these settings, and pass it `settings` as its first argument.

    Secrets have no flags, since other users can read a process's arguments.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in names}
            command(Settings.load(**flags), **arguments)

        parameters = [*list(inspect.signature(command).parameters.values())[1:], *map(_flag, names)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _flag(name: str) -> inspect.Parameter:
    field = Settings.model_fields[name]
    default = ",".join(field.default) if isinstance(field.default, list) else field.default
    shown = "" if field.default_factory or not default else f" Default: {default}."
    option = typer.Option(
        help=f"{field.description}{shown}", show_default=False, metavar=None if field.annotation is bool else "VALUE"
    )
    kind = bool | None if field.annotation is bool else str | None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])

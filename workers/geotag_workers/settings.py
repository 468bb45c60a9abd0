"""Every setting. A flag wins over a GEOTAG_* variable, which wins over the default."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from geotag.errors import SetupError
from geotag.options import (
    DEFAULT_METHOD,
    DEFAULT_THRESHOLD,
    LANDMARK_USERS,
    METHODS,
    PLACE_M,
    SHORTLIST_LENGTH,
    Device,
    Method,
)
from geotag.parallel import available_cores


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GEOTAG_", env_ignore_empty=True, extra="ignore", frozen=True)

    index: str | None = Field(None, description="The index: a folder, or s3://bucket/prefix.")
    model: str | None = Field(None, description="A DINOv2 model: a hub name or a folder. Default: the index's own.")
    witness_model: str | None = Field(
        None, description="A folder or hub name that holds the second witness, SigLIP2-base. Default: the hub's."
    )
    device: Device = Field("auto", description="auto, cpu or cuda.")
    threads: PositiveInt = Field(default_factory=available_cores, description="Photos at once. Default: the cores.")
    threshold: float = Field(
        DEFAULT_THRESHOLD, ge=0, le=1, description="The confidence from which a position is published."
    )
    method: Method = Field(DEFAULT_METHOD, description=f"One of {', '.join(METHODS)}.")
    shards: int | None = Field(None, ge=1, le=4096, description="The number of shards. Default: the index's own.")
    index_version: PositiveInt | None = Field(None, description="Answer from this kept version, not the latest.")
    landmark_users: PositiveInt = Field(LANDMARK_USERS, description="The uploaders that make a scene or a name public.")

    dvem_a: int | None = Field(
        None, ge=0, le=200, description="DVEM's regions of distinctiveness. Default: 0, each element."
    )
    dvem_b: int | None = Field(
        None, ge=0, le=200, description="DVEM's regions of matching. Default: 12; 30 as published."
    )
    dvem_delta: PositiveFloat | None = Field(None, description="DVEM's smoothing of match scores. Default: 5.")
    dvem_theta: PositiveInt | None = Field(
        None, description="Elements found at this many locations count nothing. Default: 6."
    )
    dvem_d: PositiveFloat = Field(PLACE_M, description="The reach of a candidate location, in metres.")
    shortlist: int = Field(SHORTLIST_LENGTH, ge=1, le=1000, description="The references retrieved for a photo.")
    glance: bool = Field(True, description="Let cheaper passes come first, and turn away what matches nothing.")
    quick: bool = Field(False, description="Give up sooner on doubtful photos: less CPU time, and fewer pins.")
    witness: bool = Field(True, description="Ask the second witness before a pin is published.")
    locations_by_landmark: bool = Field(False, description="Let given landmark names define the candidate locations.")
    mmlc_text: Literal["indicators", "codes", "none"] = Field(
        "indicators", description="MMLC's text features: indicators, codes or none."
    )
    word_model: str = Field(
        "Xenova/all-MiniLM-L6-v2", description="The word vectors for codes: a hub name or a folder."
    )
    mmlc_refinement: bool = Field(True, description="Learn MMLC's low-rank refinement.")
    mmlc_grid: bool = Field(False, description="Choose MMLC's trade-offs by a grid search, which takes 35 trainings.")

    brokers: CommaList = Field(["127.0.0.1:9092"], description="Kafka's host:port addresses, split by commas.")
    uploaded_topic: str = Field("photos.uploaded", description="Where uploads arrive.")
    located_topic: str = Field("photos.located", description="Where results go.")
    labeled_topic: str = Field("photos.labeled", description="Where photos for the index arrive.")
    dead_topic: str = Field("photos.dead", description="Where bad input goes.")
    max_message_bytes: PositiveInt = Field(
        32 * 2**20, description="The largest message to send, or to allow in a topic."
    )
    group: str = Field("geotag", description="The taggers' consumer group. The indexers' adds -indexer.")
    start_from: Literal["earliest", "latest"] = Field("earliest", description="Where a new group starts.")
    session_timeout_s: PositiveFloat = Field(15, description="How long a silent worker keeps its partitions.")
    kafka_tls: bool = Field(False, description="Reach Kafka over TLS. Any of the three files turns it on too.")
    kafka_ca_file: Path | None = Field(None, description="The brokers' certificate authority. Default: the system's.")
    kafka_cert_file: Path | None = Field(None, description="Our certificate, where the brokers ask for one.")
    kafka_key_file: Path | None = Field(None, description="Its private key.")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = Field(
        None, description="PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER. It turns TLS on."
    )
    sasl_username: str | None = Field(None, description="The SASL user, or the OAuth client's id.")
    sasl_password: SecretStr | None = Field(None, description="Its password, or the client's secret.")
    sasl_token_url: str | None = Field(None, description="Where OAUTHBEARER gets tokens, by client credentials.")
    sasl_scope: str | None = Field(None, description="The scope to ask it for.")
    sasl_token_file: Path | None = Field(None, description="Or a file that another program keeps a fresh token in.")
    sasl_plaintext: bool = Field(False, description="Allow SASL without TLS.")

    upload_fields: CommaList = Field(
        [], description="Where uploads' JSON has our fields, as uri=photo.url,id=photo.id."
    )
    labeled_fields: CommaList = Field([], description="The same for labeled photos.")
    photo_roots: CommaList = Field([], description="The file://, s3:// and https:// prefixes that messages may name.")
    fetch_deadline_s: PositiveFloat = Field(120, description="How long a failing fetch is tried again.")
    in_flight_bytes: PositiveInt = Field(128 * 2**20, description="The messages, and the fetched photos, held at once.")
    decode_deadline_s: PositiveFloat = Field(60, description="How long one photo may take to decode.")

    learn_from_uploads: bool = Field(False, description="Also index the uploads that have a user and a position.")
    publish_photos: PositiveInt = Field(256, description="The indexer publishes when this many changes wait,")
    publish_after_s: PositiveFloat = Field(2, description="or at the latest when the oldest has waited this long.")
    compact_every_s: PositiveFloat = Field(3600, description="How often removed photos are erased.")
    keep_versions_s: float = Field(86400, ge=0, description="How long a version can be pinned after its successor.")
    train_after_share: PositiveFloat = Field(0.1, description="The trainer runs when this share of photos has changed,")
    train_after_s: PositiveFloat = Field(600, description="or when a change has waited this long.")

    shard_addresses: CommaList = Field([], description="Each shard's host:port, in order; replicas joined by |.")
    shard_number: int = Field(0, ge=0, description="Which shard this process serves, from 0.")
    shard_listen: str = Field("127.0.0.1:7070", description="Where it listens. Off loopback, it needs a token and TLS.")
    shard_token: SecretStr | None = Field(None, description="What taggers must show to shards.")
    shard_cert_file: Path | None = Field(None, description="The shard's TLS certificate.")
    shard_key_file: Path | None = Field(None, description="Its private key.")
    shard_ca_file: Path | None = Field(None, description="The shards' certificate authority. It turns TLS on.")
    shard_plaintext: bool = Field(False, description="Allow the shards' token to cross the network without TLS.")
    shard_deadline_s: PositiveFloat = Field(2, description="How long a replica has to answer.")
    allow_degraded: bool = Field(False, description="With a shard down, answer from the rest rather than wait.")

    api_listen: str = Field("127.0.0.1:8080", description="Where the API listens. Off loopback, it needs a token.")
    api_token: SecretStr | None = Field(None, description="What callers must show to the API.")
    tile_url: str | None = Field(None, description="Street tiles for the page's map: https://HOST/{z}/{x}/{y}.png.")
    tile_attribution: str = Field("", description="The credit that those tiles require, as plain text.")

    redis_url: SecretStr | None = Field(None, description="Redis, for cached results and notices of new versions.")
    cache_ttl_s: PositiveInt = Field(3600, description="How long a result stays cached.")

    metrics_host: str = Field("127.0.0.1", description="The address of /metrics, /healthz and /readyz.")
    metrics_port: int | None = Field(None, ge=0, le=65535, description="Its port; 0 takes any. Default: by process.")
    stuck_after_s: PositiveFloat = Field(300, description="How long work may stand still before /healthz fails.")
    audit_share: float = Field(
        0.05, ge=0, le=1, description="The share of uploads with GPS that is also located blind."
    )
    poll_s: PositiveFloat = Field(0.25, description="How often to look for a new version of the index.")

    @classmethod
    def load(cls, **flags: Any) -> Self:
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            raise bad_setting(str(fault["loc"][0]), fault["msg"]) from None

    @property
    def index_location(self) -> str:
        if self.index is None:
            raise bad_setting("index", "say which index to use")
        return self.index


def bad_setting(name: str, reason: str) -> SetupError:
    is_secret = SecretStr | None == Settings.model_fields[name].annotation
    spellings = f"GEOTAG_{name.upper()}" if is_secret else f"--{name.replace('_', '-')} (GEOTAG_{name.upper()})"
    return SetupError("bad_setting", f"{spellings}: {reason}")


def read_setting_file(settings: Settings, name: str) -> bytes:
    path: Path | None = getattr(settings, name)
    if path is None:
        raise bad_setting(name, "it is needed")
    try:
        return path.read_bytes()
    except OSError as error:
        raise bad_setting(name, f"{path} cannot be read: {error.strerror}") from None

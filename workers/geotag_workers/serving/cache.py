"""Redis holds only what may be lost: cached results, and word of new versions. When it fails, we do without."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from geotag.extras import needs_extra
from geotag.results import Result
from geotag_workers.observability import metrics
from geotag_workers.settings import Settings, bad_setting

if TYPE_CHECKING:
    import redis

logger = logging.getLogger(__name__)
Answer = TypeVar("Answer")

_TIMEOUT_S = 0.25
# After a failure, so that a hanging Redis does not cost every photo a timeout.
_LEFT_ALONE_S = 5.0
# Few enough for Redis to handle well within the timeout.
_KEYS_AT_ONCE = 1000


class RedisCache:
    def __init__(self, settings: Settings) -> None:
        self._ttl_s = settings.cache_ttl_s
        self._channel = f"geotag:versions:{hashlib.sha256(settings.index_location.encode()).hexdigest()[:16]}"
        self._next_try = 0.0
        self._client = None
        if settings.redis_url:
            with needs_extra("redis", "GEOTAG_REDIS_URL"):
                import redis
                from redis.backoff import NoBackoff
                from redis.retry import Retry

            timeouts = {"socket_timeout": _TIMEOUT_S, "socket_connect_timeout": _TIMEOUT_S}
            try:
                url = settings.redis_url.get_secret_value()
                self._client = redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), **timeouts)
            except ValueError:
                raise bad_setting("redis_url", "it must start with redis://, rediss:// or unix://") from None

    @property
    def is_configured(self) -> bool:
        return self._client is not None

    def cached(self, key: str) -> Result | None:
        stored = self._try(lambda client: client.get(f"geotag:result:{key}"))
        try:
            result = Result.model_validate_json(stored) if isinstance(stored, bytes) else None
        except ValueError:
            result = None
        metrics.CACHE.labels("hit" if result else "miss").inc()
        return result

    def cache(self, key: str, result: Result) -> None:
        """But never an upload's own position, which may be that of a forgotten user's photo that is read again."""
        if result.source != "exif":
            self._try(lambda client: client.set(f"geotag:result:{key}", result.model_dump_json(), ex=self._ttl_s))

    def drop_results(self) -> bool:
        """Those of earlier versions are never served again, but may hold what has been removed. False on a failure."""

        def drop(client: "redis.Redis") -> bool:
            keys = client.scan_iter("geotag:result:*", _KEYS_AT_ONCE)
            while some := list(islice(keys, _KEYS_AT_ONCE)):
                client.unlink(*some)
            return True

        return bool(self._try(drop))

    def announce_version(self) -> None:
        self._try(lambda client: client.publish(self._channel, "new"))

    def notices(self) -> threading.Event:
        """An event that is set on each announcement. It only hastens the next look at the store."""
        heard = threading.Event()

        def listen(client: "redis.Redis") -> None:
            with client.pubsub(ignore_subscribe_messages=True) as subscription:
                subscription.subscribe(self._channel)
                while True:
                    if subscription.get_message(timeout=_LEFT_ALONE_S):
                        heard.set()

        def keep_listening() -> None:
            while True:
                self._try(listen)
                time.sleep(_LEFT_ALONE_S)

        if self._client:
            threading.Thread(target=keep_listening, daemon=True).start()
        return heard

    def _try(self, call: "Callable[[redis.Redis], Answer]") -> Answer | None:
        if self._client is None or time.monotonic() < self._next_try:
            return None
        from redis import RedisError

        try:
            return call(self._client)
        except (RedisError, OSError) as error:
            self._next_try = time.monotonic() + _LEFT_ALONE_S
            logger.warning("going on without Redis: %s", type(error).__name__)
            return None

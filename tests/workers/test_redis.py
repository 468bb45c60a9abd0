from geotag.index.store import Store
from geotag_workers.demo.scenes import Scene
from tests.support.commands import eventually
from tests.support.doubt import doubtful_view
from tests.support.pictures import inline, view
from tests.support.servers import Redis


def test_results_are_cached_by_content_request_and_version_and_redis_may_die(stack, own_index, geotagger, tmp_path):
    redis = stack.enter_context(Redis(tmp_path))
    stack.environment |= {"GEOTAG_INDEX": str(own_index), "GEOTAG_REDIS_URL": redis.url}
    # It would not look at the store for a long time, so a new version can reach it only by a notice.
    tagger = stack.start("tagger", poll_s=1000).ready()
    first, second = stack.ask(view()), stack.ask(view())
    assert first["id"] != second["id"]
    assert first | {"id": ""} == second | {"id": ""}
    doubtful = doubtful_view(geotagger)
    plain, hinted = stack.ask(doubtful), stack.ask(inline(doubtful, near={"lat": 50, "lon": 8, "radius_m": 1000}))
    assert hinted["confidence"] < plain["confidence"]
    assert tagger.metric("geotag_cache_lookups_total", outcome="hit") == 1

    stack.start("indexer", publish_after_s=0.1)
    stack.send(best := first["candidates"][0]["references"][0], None, "labeled")
    eventually(lambda: best not in stack.ask(view())["candidates"][0]["references"])

    redis.pause()
    assert stack.ask(view(1))["landmark"]["label"] == Scene(1).name
    redis.kill()
    stack.send("index/blue-bridge-0.jpg", None, "labeled")
    assert stack.ask(view(2))["landmark"]["label"] == Scene(2).name
    eventually(lambda: Store(own_index).latest().photos == 54)

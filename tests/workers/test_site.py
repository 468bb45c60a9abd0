"""A photo site that learns from its uploads: three users, a landmark, and a home 200 m from it."""

import json
import struct
import time

import httpx
import redis

from geotag.geo import Position
from geotag.index.catalogue import Catalogue
from geotag.index.store import Store
from tests.support.api import start_api
from tests.support.commands import eventually, geotag, geotag_json
from tests.support.pictures import inline, view
from tests.support.servers import Redis

TOWER, HOME = 0, 2
AT_TOWER, AT_HOME = {"lat": 27.175015, "lon": 78.042155}, {"lat": 27.176813, "lon": 78.042155}
OWNER, USERS = "annika", ("annika", "bob", "cyrus")


def traces_in(haystack, secrets):
    return [secret for secret in secrets if secret.lower() in haystack.lower()]


def test_a_site_learns_renames_and_forgets_without_leaking(stack, tmp_path):
    server, index = stack.enter_context(Redis(tmp_path)), tmp_path / "index"
    stack.environment |= {"GEOTAG_INDEX": str(index), "GEOTAG_REDIS_URL": server.url, "GEOTAG_POLL_S": "0.1"}
    store, cache, seen_by_others = Store(index), stack.enter_context(redis.Redis.from_url(server.url)), []
    indexer = stack.start("indexer", learn_from_uploads=True, publish_after_s=0.2, compact_every_s=1)
    tagger = stack.start("tagger", audit_share=0)

    def upload(id, scene, standpoint, user, **fields):
        stack.send(id, inline(view(scene, standpoint), user=user, **fields))

    def run(*arguments):
        return geotag(*arguments, env=stack.environment)

    def post(route, scene, user):
        reply = httpx.post(f"{api.url}/{route}", content=view(scene), params={"user": user} if user else {}, timeout=90)
        assert reply.status_code == 200
        seen_by_others.extend([reply.content] if user != OWNER else [])
        return reply.json()

    def look_around(*users):
        """As others, once the API and the tagger have the latest version."""
        version = store.latest().version
        eventually(lambda: min(each.metric("geotag_index_version") for each in (api, tagger)) >= version)
        for user in users:
            assert post("locate", HOME, user)["status"] == "unlocated"
            post("explain", HOME, user)
            post("similar", HOME, user)
            seen_by_others.append(json.dumps(stack.ask(inline(view(HOME), user=user))).encode())
        seen_by_others.append((listed := httpx.get(f"{api.url}/landmarks")).content)
        return [landmark["label"] for landmark in listed.json()]

    began = time.time()
    for standpoint, user in enumerate((*USERS, "dora")):
        upload(f"tower-{user}", TOWER, standpoint, user, tags=["taj_mahal"], **AT_TOWER)
    for id, standpoint in (("hearth-0", 0), ("hearth-burst", 0), ("hearth-stripped", 1)):
        north = {"lat": AT_HOME["lat"] + standpoint * 0.0006}
        upload(id, HOME, standpoint, OWNER, tags=["rosecottage"], **AT_HOME | north)
    upload("no-position", TOWER, 9, "bob")
    stack.send("no-user", inline(view(TOWER, 9), **AT_TOWER))
    stack.send("vandal", inline(view(TOWER, 10), user="eve", landmark="Eveland", **AT_TOWER), "labeled")
    stack.send(
        "named", inline(view(HOME, 2), user=OWNER, landmark="Rosecottage", **AT_HOME | {"lon": 78.0431}), "labeled"
    )
    indexer.ready()
    eventually(lambda: indexer.metric("geotag_learning_total") == 9 and store.latest().photos == 8)
    upload("hearth-stripped", HOME, 1, OWNER)
    eventually(lambda: store.latest().photos == 7)
    held = {photo["id"]: photo["public"] for photo in geotag_json("index", "list", "--index", index, "--user", OWNER)}
    assert sorted(held.values()) == [False, False, True]
    assert {f"tower-{OWNER}", "named"} < set(held)
    assert stack.records("dead") == []

    run("index", "train")
    api = start_api(stack, index)
    assert look_around("bob", None) == ["Taj Mahal"]
    assert post("locate", TOWER, None)["landmark"]["label"] == "Taj Mahal"
    assert abs(post("locate", HOME, OWNER)["location"]["lat"] - AT_HOME["lat"]) < 1e-4
    assert abs(stack.ask(inline(view(HOME), user=OWNER))["location"]["lat"] - AT_HOME["lat"]) < 1e-4

    run("index", "landmarks", "rename", "taj mahal", "The Taj")
    run("index", "train")
    assert look_around("cyrus") == ["The Taj"]
    assert post("locate", TOWER, "bob")["landmark"]["label"] == "The Taj"

    def cached():
        return b"".join(cache.get(key) or b"" for key in cache.scan_iter())

    def stored():
        return b"".join(store.blobs.read(path) for path in store.blobs.list("."))

    point = Position(**AT_HOME).point
    home = [b"hearth-", b'"named"', b"rosecottage", b"27.17681", struct.pack("<d", AT_HOME["lat"]), point.tobytes()]
    post("locate", HOME, OWNER)
    assert traces_in(cached(), home)
    rendition = Catalogue(store).rendition("named")
    run("forget", OWNER)
    eventually(lambda: (state := store.latest()).photos == 4 and state.erased_at >= state.withdrawn_at)
    # As when the uploads are read again, from wherever they were copied to.
    stack.send("hearth-0", inline(view(HOME, 0), user=OWNER, **AT_HOME), timestamp_ms=int(began * 1000))
    eventually(lambda: indexer.metric("geotag_learning_total", outcome="learnt") == 7)
    run("index", "compact")
    run("index", "rollback")
    assert look_around(OWNER, "bob") == ["The Taj"]
    assert (indexer.terminate(), store.latest().photos) == (0, 4)

    logs = b"".join(worker.log.read_bytes() for worker in stack.workers)
    assert traces_in(b"".join(seen_by_others), [*home, b"Eveland"]) == []
    assert traces_in(cached() + stored() + logs, [*home, OWNER.encode(), rendition]) == []

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from geotag import GeotagError
from geotag.errors import SetupError, UnavailableError
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag_workers.demo.broker import free_port
from geotag_workers.settings import Settings
from geotag_workers.shards import client
from geotag_workers.shards.connecting import make_geotagger
from geotag_workers.shards.shard_pb2 import SearchRequest, Target
from geotag_workers.shards.shard_pb2_grpc import ShardStub
from tests.support.certificates import write_certificates
from tests.support.commands import eventually, geotag
from tests.support.pictures import view
from tests.support.stack import Workers


@pytest.fixture
def workers(tmp_path):
    with Workers(tmp_path) as workers:
        yield workers


def remote(index, addresses, **settings):
    geotagger = make_geotagger(Settings.load(index=str(index), shard_addresses=addresses, **settings))
    geotagger.refresh()
    return geotagger


def test_replicas_cover_for_each_other_and_a_lost_shard_is_never_passed_over_in_silence(workers, own_index, geotagger):
    first, spare, second = [shard.ready() for shard in [workers.start_shard(own_index, n, 2) for n in (0, 0, 1)]]
    addresses = f"{first.address}|{spare.address},{second.address}"
    strict, lenient = remote(own_index, addresses), remote(own_index, addresses, allow_degraded=True)
    expected = geotagger.locate(view())
    assert strict.locate(view()) == lenient.locate(view()) == expected
    first.pause()
    assert [strict.locate(view()) for _ in range(3)] == [expected] * 3
    first.kill()
    with pytest.raises(UnavailableError, match="shard 1 of 2"):
        remote(own_index, f"{second.address},{spare.address}").locate(view())

    assert second.terminate() == 0
    with pytest.raises(UnavailableError, match="shard 1 does not answer"):
        strict.locate(view())
    partial = lenient.locate(view())
    assert (partial.degraded, partial.landmark.label) == (True, expected.landmark.label)
    spare.kill()
    with pytest.raises(UnavailableError):
        lenient.locate(view())


def test_a_shard_catches_up_with_the_version_that_a_call_names(workers, own_index):
    shard = workers.start_shard(own_index, poll_s=1000).ready()
    geotagger = remote(own_index, shard.address)
    best = geotagger.locate(view()).candidates[0].references[0]
    IndexWriter(Store(own_index)).publish({best: None}, geotagger.index.snapshot.state.model)
    geotagger.refresh()
    assert best not in geotagger.locate(view()).candidates[0].references


def test_tls_token_and_health(workers, scenes_index, tmp_path):
    authority, certificate, key = write_certificates(tmp_path)
    shard = workers.start_shard(
        scenes_index, shard_token="sesame", shard_cert_file=certificate, shard_key_file=key
    ).ready()
    assert remote(scenes_index, shard.address, shard_token="sesame", shard_ca_file=authority).locate(view()).location
    for settings, code in (
        ({"shard_token": "guess", "shard_ca_file": authority}, "shard_refused"),
        ({"shard_ca_file": authority}, "shard_refused"),
        ({"shard_token": "sesame"}, "shard_unavailable"),
    ):
        with pytest.raises(GeotagError) as caught:
            remote(scenes_index, shard.address, **settings).locate(view())
        assert caught.value.code == code
    with grpc.secure_channel(shard.address, grpc.ssl_channel_credentials(authority.read_bytes())) as channel:
        status = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status
        assert status == health_pb2.HealthCheckResponse.SERVING
        state = Store(scenes_index).latest()
        request = SearchRequest(target=Target(index=state.uid, model=state.model.identity, shards=1), descriptor=b"odd")
        with pytest.raises(grpc.RpcError, match="malformed"):
            ShardStub(channel).Search(request, metadata=[("authorization", "Bearer sesame")])
    assert "sesame" not in shard.output


def test_a_shard_does_not_listen_beyond_loopback_without_a_token(scenes_index):
    assert (
        "needs a token" in geotag("run", "shard", "--index", scenes_index, "--shard-listen", "[::]:0", exits=2).stderr
    )


def test_the_token_does_not_leave_the_machine_in_the_clear(workers, scenes_index):
    """Both addresses lead to loopback, in spellings that the check takes for other hosts."""
    with pytest.raises(SetupError, match=r"--shard-ca-file.*in the clear"):
        remote(scenes_index, f"ipv4:127.0.0.1:{free_port()}", shard_token="sesame")
    shard = workers.start("shard", index=scenes_index, shard_token="sesame", shard_listen="127.1:0")
    assert (shard.process.wait(90), "in the clear" in shard.output) == (2, True)


def test_a_connection_to_a_silent_shard_is_given_up(workers, scenes_index):
    shard, states = workers.start_shard(scenes_index).ready(), []
    with client._channel(shard.address, Settings()) as channel:
        channel.subscribe(states.append, try_to_connect=True)
        eventually(lambda: grpc.ChannelConnectivity.READY in states)
        shard.pause()
        eventually(lambda: states[-1] != grpc.ChannelConnectivity.READY)


def test_a_tagger_waits_for_a_shard_and_blames_no_photo(stack, scenes_index):
    shard = stack.start_shard(scenes_index).ready()
    shard.kill()
    tagger = stack.start("tagger", index=scenes_index, shard_addresses=shard.address, fetch_deadline_s=0.1).ready()
    stack.send("patient", view())
    eventually(lambda: tagger.metric("geotag_waits_total", code="shard_unavailable") >= 4)
    assert (stack.records("located"), stack.committed()) == ([], 0)
    shard.start()
    assert stack.by_key("located", 1)["patient"].items() >= {"status": "located", "degraded": False}.items()

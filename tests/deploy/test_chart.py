import json
import re
from concurrent.futures import ThreadPoolExecutor

import grpc
import kubernetes_validate
import pytest
import yaml
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_health.v1.health import HealthServicer

from geotag_workers.demo.broker import free_port, wait_for_port
from geotag_workers.settings import Settings
from tests.support.certificates import write_certificates
from tests.support.commands import eventually
from tests.support.deployments import CHART, ROOT, VALUES_FILES, pods_of, render_chart, tool
from tests.support.install_tools import program
from tests.support.servers import Process

# The operators' own definitions are not at hand, so the server checks only these objects' metadata.
CUSTOM = {
    "ServiceMonitor": "monitoring.coreos.com/v1",
    "PrometheusRule": "monitoring.coreos.com/v1",
    "ScaledObject": "keda.sh/v1alpha1",
}
MINIMAL, OPERATED, SHARDED = VALUES_FILES


@pytest.mark.parametrize("values", VALUES_FILES, ids=lambda path: path.stem)
def test_it_lints_validates_and_sets_only_real_settings(values):
    tool("helm", "lint", "--strict", CHART, "-f", values)
    objects = render_chart(values)
    for each in objects:
        if each["kind"] not in CUSTOM:
            kubernetes_validate.validate(each, "1.34", strict=True)
    for pod in pods_of(objects).values():
        given = {
            variable["name"].removeprefix("GEOTAG_").lower(): variable.get("value", "secret")
            for variable in pod["containers"][0]["env"]
            if variable["name"].startswith("GEOTAG_")
        }
        assert given.keys() <= Settings.model_fields.keys()
        assert Settings.load(**given).index


def test_only_the_indexer_learns_from_uploads_and_only_when_asked():
    def learners(values):
        asked = {"name": "GEOTAG_LEARN_FROM_UPLOADS", "value": "true"}
        containers = (pod["containers"][0] for pod in pods_of(render_chart(values)).values())
        return [container["name"] for container in containers if asked in container["env"]]

    assert (learners(MINIMAL), learners(OPERATED)) == ([], ["indexer"])


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("api.enabled=true", "secret for api_token"),
        ("shard.count=1,shard.plaintext=true", "secret for shard_token"),
        ("shard.count=1,shard.token.name=shard", "shard.tlsSecret"),
        ("store.url=", "store.url or store.existingClaim"),
        ("tagger.replica=3", "replica"),
        ("settings.api_token=plain", "api_token"),
    ],
)
def test_mistakes_in_the_values_are_named(setting, complaint):
    assert complaint in tool("helm", "template", CHART, "-f", MINIMAL, "--set", setting, exits=1)


def test_keda_gets_names_that_resolve_from_its_own_namespace():
    brokers = r"kafka.brokers=kafka:9092\,b.example.com:9093"
    objects = render_chart(OPERATED, "--namespace", "photos", "--set", brokers)
    (trigger,) = next(each for each in objects if each["kind"] == "ScaledObject")["spec"]["triggers"]
    assert trigger["metadata"]["bootstrapServers"] == "kafka.photos.svc:9092,b.example.com:9093"


def test_grpc_accepts_the_documented_certificate_for_the_shards_names(tmp_path):
    tagger = pods_of(render_chart(SHARDED, "--namespace", "photos"))["geotag-tagger"]["containers"][0]
    addresses = next(variable["value"] for variable in tagger["env"] if variable["name"] == "GEOTAG_SHARD_ADDRESSES")
    authority, certificate, key = (p.read_bytes() for p in write_certificates(tmp_path, "*.geotag-shard.photos.svc"))
    server = grpc.server(ThreadPoolExecutor(1))
    health_pb2_grpc.add_HealthServicer_to_server(HealthServicer(), server)
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(key, certificate)]))
    server.start()
    for host in re.findall(r"([^,|]+):7070", addresses):
        named = [("grpc.ssl_target_name_override", host)]
        with grpc.secure_channel(f"127.0.0.1:{port}", grpc.ssl_channel_credentials(authority), named) as channel:
            assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), 30).status
    server.stop(0)
    assert addresses.count(":7070") == 4


def test_the_rules_and_the_dashboard_are_those_of_compose():
    kinds = {each["kind"]: each for each in render_chart(OPERATED)}
    assert kinds["PrometheusRule"]["spec"] == yaml.safe_load((ROOT / "deploy/prometheus/alerts.yaml").read_text())
    assert kinds["ConfigMap"]["data"]["geotag.json"] == (ROOT / "deploy/grafana/dashboard.json").read_text()


@pytest.fixture
def cluster(tmp_path):
    """The variables that lead to a real API server, which runs no pod."""
    (authority, certificate, key), (client, peer, port) = write_certificates(tmp_path), [free_port() for _ in range(3)]
    (tokens := tmp_path / "tokens.csv").write_text("test-token,admin,1,system:masters\n")
    etcd = [program("etcd"), "--data-dir", tmp_path / "etcd", "--unsafe-no-fsync"]
    etcd += [f"--{use}-client-urls=http://127.0.0.1:{client}" for use in ("listen", "advertise")]
    etcd += [f"--listen-peer-urls=http://127.0.0.1:{peer}"]
    server = [program("kube-apiserver"), f"--etcd-servers=http://127.0.0.1:{client}", f"--secure-port={port}"]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    server += [f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}", f"--token-auth-file={tokens}"]
    server += [f"--service-account-key-file={certificate}", f"--service-account-signing-key-file={key}"]
    server += ["--service-account-issuer=test", "--service-cluster-ip-range=10.0.0.0/24", f"--cert-dir={tmp_path}"]
    config = {
        "clusters": [
            {"name": "t", "cluster": {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(authority)}}
        ],
        "users": [{"name": "t", "user": {"token": "test-token"}}],
        "contexts": [{"name": "t", "context": {"cluster": "t", "user": "t"}}],
        "current-context": "t",
    }
    (tmp_path / "config").write_text(json.dumps(config))
    environment = {"KUBECONFIG": str(tmp_path / "config"), "HOME": str(tmp_path)}
    with Process(etcd, tmp_path / "etcd.log"), Process(server, tmp_path / "server.log") as running:
        wait_for_port(port, running.process, running.log)
        eventually(lambda: "kube-system" in tool("kubectl", "get", "namespaces", env=environment))
        yield environment


def definition(kind):
    (group, version), plural = CUSTOM[kind].split("/"), f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions}
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return head | {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}


def test_it_installs_and_upgrades_on_a_real_api_server(cluster):
    tool("kubectl", "apply", "-f", "-", input=yaml.dump_all(map(definition, CUSTOM)), env=cluster)
    tool("kubectl", "wait", "--for=condition=Established", "crd", "--all", env=cluster)

    def workloads_after(*options):
        tool("helm", "upgrade", "--install", "geotag", CHART, *options, env=cluster)
        listed = json.loads(tool("kubectl", "get", "deployments,statefulsets", "-o", "json", env=cluster))["items"]
        return {each["metadata"]["name"].removeprefix("geotag-") for each in listed}

    usual = {"tagger", "indexer", "trainer"}
    assert workloads_after("-f", MINIMAL) == usual
    assert workloads_after("-f", SHARDED) == usual | {"api", "shard-0", "shard-1"}
    assert workloads_after("-f", SHARDED, "--set", "shard.count=1,image.tag=next") == usual | {"api", "shard-0"}
    assert workloads_after("-f", OPERATED) == usual

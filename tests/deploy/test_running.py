"""What the chart and the Compose file render is started, and watched by a real Prometheus."""

import itertools
import json
import re
import time

import httpx
import pytest
import yaml

from geotag_workers.demo.broker import free_port, wait_for_port
from geotag_workers.demo.scenes import Scene
from geotag_workers.settings import Settings
from geotag_workers.streaming import connection
from geotag_workers.streaming.topics import create_topics
from tests.support.certificates import write_certificates
from tests.support.commands import eventually, geotag, geotag_json
from tests.support.deployments import CHART, ROOT, Containers, pods_of, render_chart, render_compose, tool
from tests.support.install_tools import program
from tests.support.pictures import encode, gps_exif, view
from tests.support.servers import Noida, Process, Redis

ALERTS = ROOT / "deploy" / "prometheus" / "alerts.yaml"
TOKEN = {"authorization": "Bearer a-secret"}


@pytest.fixture
def servers(tmp_path):
    with Noida(tmp_path) as broker, Redis(tmp_path) as redis:
        yield broker, redis


def test_each_alert_fires_and_has_a_runbook_entry():
    tests = ROOT / "tests" / "deploy" / "alerts_test.yaml"
    tool("promtool", "test", "rules", tests)
    tool("promtool", "check", "config", ALERTS.with_name("prometheus.yml"))
    for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]:
        assert f'alertname="{rule["alert"]}"' in tests.read_text()
        page, anchor = rule["annotations"]["runbook"].split("#")
        assert f"### {anchor}\n" in (ROOT / page).read_text().lower()


def test_the_compose_stack_learns_from_nothing_and_answers(servers, scenes, tmp_path):
    (broker, redis), services = servers, render_compose("a-secret")["services"]
    assert all(port["host_ip"] == "127.0.0.1" for service in services.values() for port in service.get("ports", []))
    ours = {name: service for name, service in services.items() if service["image"].startswith("geotag")}
    with Containers(tmp_path, ours) as containers:
        containers.places = {"kafka:19092": broker.address, "redis:6379": redis.address, "/data": tmp_path / "data"}
        containers.places["shard:7070"] = f"{containers.hosts['shard']}:7070"
        topics = ours.pop("topics")
        assert containers.run("topics", topics["command"], topics["environment"]).process.wait() == 0
        for name, service in ours.items():
            containers.run(name, service["command"], service["environment"])
        geotag("send", scenes / "index.csv", "--labeled", "--brokers", broker.address)
        eventually(lambda: all(containers.answers(name, 9464, "/readyz") for name in ours))

        def landmark():
            time.sleep(0.5)
            answer = httpx.post(f"http://{containers.hosts['api']}:8080/locate", content=view(3), headers=TOKEN)
            return answer.json().get("landmark")

        assert eventually(landmark)["label"] == Scene(3).name
        (tmp_path / "a.jpg").write_bytes(view(3))
        geotag("send", tmp_path / "a.jpg", "--brokers", broker.address)
        assert geotag_json("tail", "--count", 1, "--brokers", broker.address)[0]["status"] == "located"


def test_the_charts_pods_run_and_fill_every_panel_of_the_dashboard(servers, own_index, tmp_path):
    broker, redis = servers
    pods = pods_of(render_chart(CHART / "ci" / "sharded-values.yaml", "--set", "shard.replicas=1"))
    settings, secrets = Settings.load(brokers=broker.address), {"redis": redis.url, "api": "a-secret", "shard": "b\n"}
    create_topics(settings, 1, None)
    with Containers(tmp_path, pods) as containers, connection.producer(settings) as producer:
        files = write_certificates(tmp_path, *containers.hosts.values())
        containers.places = {"kafka:9092": broker.address, "/data/index": own_index}
        containers.places |= dict(
            zip((f"/secrets/shard/{n}" for n in ("ca.crt", "tls.crt", "tls.key")), files, strict=True)
        )
        containers.places |= {f"{name}-0.geotag-shard.default.svc": host for name, host in containers.hosts.items()}
        targets = []
        for name, pod in pods.items():
            (container,) = pod["containers"]
            variables = {
                each["name"]: each.get("value") or secrets[each["valueFrom"]["secretKeyRef"]["name"]]
                for each in container["env"]
            }
            containers.run(name, container["args"], variables)
            targets.append({"targets": [f"{containers.hosts[name]}:9464"], "labels": {"component": container["name"]}})
        for name, pod in pods.items():
            (container,) = pod["containers"]
            ports = {port["name"]: port["containerPort"] for port in container["ports"]}
            for kind in ("startup", "readiness", "liveness"):
                probe = container[f"{kind}Probe"]["httpGet"]
                eventually(lambda at=(name, ports[probe["port"]], probe["path"]): containers.answers(*at))
        metrics = httpx.get(f"http://{containers.hosts['geotag-tagger']}:9464/metrics").text
        tool("promtool", "check", "metrics", input=metrics)

        job = {"job_name": "geotag", "scrape_interval": "1s", "static_configs": targets}
        (config := tmp_path / "prometheus.yml").write_text(
            json.dumps({"rule_files": [str(ALERTS)], "scrape_configs": [job]})
        )
        command = [program("prometheus"), f"--config.file={config}", f"--storage.tsdb.path={tmp_path / 'tsdb'}"]
        prometheus = Process([*command, f"--web.listen-address=127.0.0.1:{(port := free_port())}"], tmp_path / "p.log")
        wait_for_port(port, containers.enter_context(prometheus).process, prometheus.log)

        panels = json.loads((ROOT / "deploy" / "grafana" / "dashboard.json").read_text())["panels"]
        empty, standpoints = {target["expr"] for panel in panels for target in panel["targets"]}, itertools.count(100)

        def has_data(query):
            query = query.replace("$namespace", ".*").replace("$__rate_interval", "1m")
            answer = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query})
            return answer.is_success and any(each["value"][1] != "NaN" for each in answer.json()["data"]["result"])

        def fills():
            with_gps = encode(Scene(2).view(next(standpoints)), exif=gps_exif(*Scene(2).position))
            for value in (with_gps, b"no photo", None):
                producer.send(settings.uploaded_topic, value, b"key")
            time.sleep(1)
            empty.difference_update([query for query in empty if has_data(query)])
            print(empty)
            return not empty

        eventually(fills)
        assert has_data('geotag_audits_total{outcome="right"} > 0')
        assert not has_data('geotag_audits_total{outcome="wrong"} > 0')
        for name in set(re.findall(r"geotag_\w+", ALERTS.read_text())):
            assert has_data(name), name
        assert not has_data("geotag_shard_up == 0")
        next(worker for worker in containers.workers if "shard-1" in worker.log.name).kill()
        eventually(lambda: time.sleep(0.5) or has_data('geotag_shard_up{shard="1"} == 0'))

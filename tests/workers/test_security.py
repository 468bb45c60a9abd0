import sys

from geotag_workers.demo.broker import free_port, wait_for_port
from tests.support.certificates import write_certificates
from tests.support.commands import geotag, geotag_json
from tests.support.pictures import view
from tests.support.servers import Process, Tansu
from tests.support.stack import Workers


def test_workers_and_commands_log_in_over_tls(tmp_path, scenes_index):
    (authority, certificate, key), port = write_certificates(tmp_path), free_port()
    (tmp_path / "a.jpg").write_bytes(view())
    with Workers(tmp_path) as workers:
        broker = workers.enter_context(Tansu(tmp_path, advertised=f"127.0.0.1:{port}"))
        program = [
            sys.executable,
            "-m",
            "tests.support.secure_gate",
            port,
            broker.port,
            certificate,
            key,
            "ann",
            "sesame",
        ]
        gate = workers.enter_context(Process(program, tmp_path / "gate.log"))
        wait_for_port(port, gate.process, gate.log)
        env = workers.environment
        env |= {"GEOTAG_BROKERS": f"127.0.0.1:{port}", "GEOTAG_KAFKA_CA_FILE": str(authority)}
        env |= {"GEOTAG_SASL_MECHANISM": "PLAIN", "GEOTAG_SASL_USERNAME": "ann", "GEOTAG_SASL_PASSWORD": "sesame"}

        geotag("topics", "create", "--partitions", 1, env=env)
        geotag("send", tmp_path / "a.jpg", env=env)
        tagger = workers.start("tagger", index=scenes_index).ready()
        assert geotag_json("tail", "--count", 1, env=env)[0]["status"] == "located"
        assert "sesame" not in tagger.output

        wrong = geotag("topics", "create", env=env | {"GEOTAG_SASL_PASSWORD": "guess"}, exits=2).stderr
        assert "Authentication" in wrong
        assert "[broker_refused]" in wrong
        assert "guess" not in wrong
        # With no authority named, SASL still insists on TLS, and on a certificate that the system trusts.
        assert (
            "certificate verify failed"
            in geotag("topics", "create", env=env | {"GEOTAG_KAFKA_CA_FILE": ""}, exits=2).stderr
        )

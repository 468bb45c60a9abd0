import base64
import json
import sys
from http.server import BaseHTTPRequestHandler

from geotag_workers.demo.broker import free_port, wait_for_port
from tests.support.certificates import write_certificates
from tests.support.commands import geotag, geotag_json
from tests.support.origin import serving
from tests.support.pictures import view
from tests.support.servers import Process, Tansu
from tests.support.stack import Workers


class Issuer(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers["content-length"]))
        is_known = self.headers["authorization"] == "Basic " + base64.b64encode(b"client:secret").decode()
        is_right = is_known and form == b"grant_type=client_credentials&scope=kafka"
        self.send_response(200 if is_right else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": "sesame", "expires_in": 60} if is_right else {}).encode())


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
        env["GEOTAG_SESSION_TIMEOUT_S"] = "3"  # this broker makes a new group wait for half of it
        env |= {"GEOTAG_BROKERS": f"127.0.0.1:{port}", "GEOTAG_KAFKA_CA_FILE": str(authority)}
        env |= {"GEOTAG_SASL_MECHANISM": "PLAIN", "GEOTAG_SASL_USERNAME": "ann", "GEOTAG_SASL_PASSWORD": "sesame"}

        geotag("topics", "create", "--partitions", 1, env=env)
        geotag("send", tmp_path / "a.jpg", env=env)
        tagger = workers.start("tagger", index=scenes_index).ready()
        assert geotag_json("tail", "--count", 1, env=env)[0]["status"] == "located"
        assert "sesame" not in tagger.output

        tagger.kill()
        issuer = {"SASL_MECHANISM": "OAUTHBEARER", "SASL_TOKEN_URL": workers.enter_context(serving(Issuer))}
        issuer |= {
            "SASL_USERNAME": "client",
            "SASL_PASSWORD": "secret",
            "SASL_SCOPE": "kafka",
            "SASL_PLAINTEXT": "true",
        }
        oauth = env | {f"GEOTAG_{name}": value for name, value in issuer.items()}
        geotag("send", tmp_path / "a.jpg", env=oauth)
        assert (
            "HTTP 401 [broker_refused]" in geotag("tail", env=oauth | {"GEOTAG_SASL_PASSWORD": "guess"}, exits=2).stderr
        )
        (token := tmp_path / "token").write_text("sesame\n")
        echo = [sys.executable, "-m", "tests.support.echo_worker", "ours"]
        workers.start("echo", echo, group="another", sasl_mechanism="OAUTHBEARER", sasl_token_file=token).ready()

        wrong = geotag("topics", "create", env=env | {"GEOTAG_SASL_PASSWORD": "guess"}, exits=2).stderr
        assert "Authentication" in wrong
        assert "[broker_refused]" in wrong
        assert "guess" not in wrong
        # With no authority named, SASL still insists on TLS, and on a certificate that the system trusts.
        assert (
            "certificate verify failed"
            in geotag("topics", "create", env=env | {"GEOTAG_KAFKA_CA_FILE": ""}, exits=2).stderr
        )

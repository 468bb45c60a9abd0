"""The second witness's graph against the torch model, and its download against a hub of our own."""

import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from safetensors.numpy import save

from geotag.arrays import unit
from geotag.errors import SetupError
from geotag.features.patches import squash
from geotag.features.tower import ImageTower
from geotag.features.witness import WITNESS, Witness
from geotag_workers.demo.scenes import Scene

pytestmark = pytest.mark.xdist_group("torch")
CONFIG = json.dumps({"vision_config": {"model_type": "siglip_vision_model"}}).encode()
TENSORS = {
    "text_model.large": np.ones(100_000, np.float32),
    "vision_model.a": np.arange(6, dtype=np.float32),
    "vision_model.b": np.eye(3, dtype=np.float32),
}


def test_int8_agrees_with_torch(extractor):
    from geotag.features.gpu import TorchWitnessRuntime

    extractor.witness.load()
    tower = ImageTower.find(WITNESS.name)
    assert b"DynamicQuantizeMatMul" in next(tower.graph_folder.glob("*.onnx")).read_bytes()
    runtime, pictures = TorchWitnessRuntime(tower, "cpu"), [Scene(number).view(0) for number in range(2)]
    for look, side in ((extractor.witness, 224), (extractor.witness.glance, 144)):
        with ThreadPoolExecutor(2) as pool:
            theirs = list(pool.map(runtime.run, (squash(each, side) for each in pictures)))
        cosines = np.array([look(each) for each in pictures]) @ unit(np.array(theirs)).T
        assert cosines.diagonal().min() >= 0.98 > cosines[0, 1]


def test_only_the_image_tower_is_downloaded_and_it_is_the_same_model_as_the_whole_file(tmp_path, monkeypatch):
    files, sent = {"config.json": CONFIG, "model.safetensors": save(TENSORS)}, []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            whole, asked = files[self.path.rpartition("/")[2]], re.findall(r"\d+", self.headers.get("range", ""))
            body = whole[int(asked[0]) : int(asked[1]) + 1] if asked else whole
            self.send_response(206 if asked else 200)
            for name, value in {"content-length": len(body), "etag": len(whole), "x-repo-commit": "a" * 40}.items():
                self.send_header(name, str(value))
            self.end_headers()
            return body

        def do_GET(self):
            sent.append(self.wfile.write(self.do_HEAD()))

    script = "from geotag.features.tower import ImageTower; print(ImageTower.find('some/model').digest)"
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        digest = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        hub.shutdown()
    assert sum(sent) < len(files["model.safetensors"]) / 3
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert ImageTower.find(str(tmp_path)).digest == digest.strip()


def test_weights_that_confidence_is_not_calibrated_for_are_refused(tmp_path):
    (tmp_path / "config.json").write_bytes(CONFIG)
    (tmp_path / "model.safetensors").write_bytes(save(TENSORS))
    with pytest.raises(SetupError, match=f"not {WITNESS.name}"):
        Witness(str(tmp_path), "cpu").load()

"""Installs the wheel and the git URL, each in a clean venv outside the checkout, and locates photos with it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from geotag_workers.demo.scenes import Scene, write_scenes

CHECKOUT = Path(__file__).parents[2]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    write_scenes(folder, indexed=3, unindexed=0, references=3, queries=1)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, CHECKOUT, cwd=folder)
    for venv, source in {"wheel": next(folder.glob("*.whl")), "git": f"git+{CHECKOUT.as_uri()}"}.items():
        run(sys.executable, "-m", "venv", venv, cwd=folder)
        run(f"{venv}/bin/pip", "install", "--quiet", source, cwd=folder)
        run(f"{venv}/bin/geotag", "index", "build", "index.csv", "--index", f"{venv}-index", cwd=folder)
        output = run(f"{venv}/bin/geotag", "locate", "queries.csv", "--index", f"{venv}-index", "--json", cwd=folder)
        labels = [json.loads(line)["landmark"]["label"] for line in output.splitlines()]
        assert labels == [Scene(number).name for number in range(3)], labels
        print(f"{venv}: installed, and located {len(labels)} photos")

"""A plain install, imitated by hiding the extras' packages."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.commands import geotag
from tests.support.pictures import view

EXTRAS = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.fixture
def plain(tmp_path):
    names = re.search(r"\[(.*)]", EXTRAS["all"][0])[1].split(",")
    packages = [re.match(r"\w+", requirement)[0] for name in names for requirement in EXTRAS[name]]
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({packages}))")
    (tmp_path / "a.jpg").write_bytes(view())
    return {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}


@pytest.mark.parametrize(
    ("extra", "arguments", "env"),
    [
        ("s3", ["index", "info", "--index", "s3://bucket/index"], {}),
        ("redis", ["index", "compact"], {"GEOTAG_REDIS_URL": "unix:///nowhere"}),
        ("tracks", ["locate", "a.jpg", "--track", "a.gpx"], {}),
        ("report", ["evaluate", "a.jpg", "--report", "report.html"], {}),
        ("codes", ["index", "train", "--mmlc-text", "codes"], {}),
    ],
)
def test_a_setting_names_the_extra_that_it_lacks(plain, tmp_path, extra, arguments, env):
    index = shutil.copytree(Path(__file__).parent / "index/formats/1", tmp_path / "index")
    refusal = geotag(*arguments, env=plain | env | {"GEOTAG_INDEX": str(index)}, cwd=tmp_path, exits=2).stderr
    assert f"'.[{extra}]' [missing_extra]" in refusal


def test_no_other_module_needs_an_extra(plain):
    program = """
import importlib, pkgutil, geotag, geotag_workers
for package in (geotag, geotag_workers):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        try:
            if not module.name.endswith((".__main__", ".gpu")):
                importlib.import_module(module.name)
        except geotag.GeotagError:
            print(module.name)"""
    refused = subprocess.check_output([sys.executable, "-c", program], env=os.environ | plain, text=True).split()
    assert refused == ["geotag.evaluation.report", "geotag.features.words", "geotag.index.bucket", "geotag.s3"]

"""Rendering the chart and the Compose file, and running what they render as processes on loopback."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import httpx
import yaml

from tests.support.commands import GEOTAG
from tests.support.install_tools import PATH, program
from tests.support.stack import Worker, Workers

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm"
VALUES_FILES = sorted((CHART / "ci").iterdir())


def tool(name, *arguments, exits=0, env=None, **options):
    # With no config of its own, helm or kubectl would turn to the operator's cluster.
    environment = os.environ | {"KUBECONFIG": os.devnull, "PATH": PATH} | (env or {})
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert done.returncode == exits, done.stdout + done.stderr
    return done.stderr if exits else done.stdout


def render_chart(values, *options):
    return list(filter(None, yaml.safe_load_all(tool("helm", "template", "geotag", CHART, "-f", values, *options))))


def pods_of(objects):
    return {
        each["metadata"]["name"]: each["spec"]["template"]["spec"]
        for each in objects
        if "template" in each.get("spec", {})
    }


def render_compose(token):
    file = ROOT / "deploy" / "compose.yaml"
    return json.loads(tool("docker-compose", "-f", file, "config", "--format", "json", env={"GEOTAG_TOKEN": token}))


class Containers(Workers):
    """Each container gets a loopback address of its own, so ports stay as rendered.

    Nothing else changes but what a container runtime would provide: hosts' names, and where volumes lie.
    """

    def __init__(self, folder, names):
        super().__init__(folder)
        network = f"127.{random.SystemRandom().randrange(1, 255)}.{os.getpid() % 256}"
        self.hosts = {name: f"{network}.{number}" for number, name in enumerate(names, 1)}
        self.places = {}

    def localised(self, name, text):
        places = self.places | {"0.0.0.0": self.hosts[name]}
        return re.sub("|".join(map(re.escape, places)), lambda match: str(places[match[0]]), text)

    def run(self, name, arguments, environment):
        command = [*GEOTAG, *(self.localised(name, argument) for argument in arguments)]
        variables = {variable: self.localised(name, value) for variable, value in environment.items()}
        self.workers.append(self.enter_context(Worker(command, self.folder / f"{name}.log", variables)))
        return self.workers[-1]

    def answers(self, name, port, path):
        try:
            return httpx.get(f"http://{self.hosts[name]}:{port}{path}").is_success
        except httpx.ConnectError:
            return False

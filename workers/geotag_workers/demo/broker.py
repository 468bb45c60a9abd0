"""A broker that speaks Kafka's protocol and installs with pip: noida-db."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from geotag.errors import SetupError

_START_WITHIN_S = 60
_STOP_WITHIN_S = 30


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def broker_command(port: int, folder: Path) -> list[str]:
    package = find_spec("noida_db")
    if package is None or package.origin is None:
        raise SetupError("no_broker", "the demo needs a broker: install geotag-stream with its demo extra")
    program = Path(package.origin).with_name("noida-db")
    if not os.access(program, os.X_OK):
        program.chmod(0o755)
    where = ["--host", "127.0.0.1", "--kafka-port", str(port), "--data-dir", str(folder)]
    return [str(program), "start", "--only", "kafka", *where]


@contextmanager
def running(command: Sequence[str], log: Path, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """In a session of its own, so that Ctrl-C reaches us first and we stop things in order."""
    with log.open("ab") as file:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(_STOP_WITHIN_S)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def wait_for_port(port: int, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + _START_WITHIN_S
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise SetupError("no_broker", f"nothing came to listen on port {port}:\n{log.read_text(errors='replace')[-2000:]}")

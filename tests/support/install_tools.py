"""Installs the tests' programs from `debian` or `conda-forge`. Only Chromium goes outside .tools, and needs root."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TOOLS = Path(__file__).parents[2] / ".tools"
PATH = f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}"
FROM_CONDA_FORGE = {
    "redis-server": "redis-server",
    "minio": "minio-server",
    "exiftool": "exiftool",
    "helm": "kubernetes-helm",
    "kube-apiserver": "kubernetes-server",
    "kubectl": "kubernetes-client",
    "etcd": "etcd",
    "docker-compose": "docker-compose",
}


def program(name):
    path = shutil.which(name, path=PATH)
    assert path, f"{name} is missing: run `make test`, which installs it"
    return path


def chromium():
    return os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")


async def install_from_conda_forge():
    import rattler  # Debian's part runs before the virtual environment is there

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], list(FROM_CONDA_FORGE.values()), virtual_packages=machine)
    await rattler.install(records, TOOLS, show_progress=False)


def apt(*arguments, root=True, **options):
    sudo = ["sudo"] if root and os.geteuid() else []
    command = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "--yes", *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)


def unpack_prometheus():
    """conda-forge's lacks promtool. Debian's is unpacked, since installing it would start a server."""
    is_split = subprocess.run(["apt-cache", "show", "promtool"], capture_output=True).stdout
    with tempfile.TemporaryDirectory() as folder:
        apt("download", "prometheus", *["promtool"] * bool(is_split), root=False, cwd=folder, stderr=subprocess.DEVNULL)
        for package in Path(folder).glob("*.deb"):
            subprocess.run(["dpkg", "--extract", package, f"{folder}/files"], check=True)
        (TOOLS / "bin").mkdir(parents=True, exist_ok=True)
        for name in ("prometheus", "promtool"):
            shutil.copy(f"{folder}/files/usr/bin/{name}", TOOLS / "bin")


def install_from_debian():
    has_prometheus = shutil.which("promtool") or (TOOLS / "bin" / "promtool").exists()
    if has_prometheus and chromium():
        return
    if not shutil.which("apt-get"):
        sys.exit("The tests need prometheus and promtool on the PATH, and Chromium there or named in CHROMIUM.")
    apt("update")
    if not has_prometheus:
        unpack_prometheus()
    if not chromium():
        apt("install", "--no-install-recommends", "chromium")


if __name__ == "__main__":
    if sys.argv[1] == "debian":
        install_from_debian()
    elif not all((TOOLS / "bin" / name).exists() for name in FROM_CONDA_FORGE):
        asyncio.run(install_from_conda_forge())

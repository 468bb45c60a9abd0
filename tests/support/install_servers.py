"""Installs the Redis and S3 servers that the tests start, from conda-forge into .tools, with no need for root."""

import asyncio
from pathlib import Path

import rattler

TOOLS = Path(__file__).parents[2] / ".tools"
PACKAGES = {"redis-server": "redis-server", "minio": "minio-server"}


async def install():
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], list(PACKAGES.values()), virtual_packages=machine)
    await rattler.install(records, TOOLS, show_progress=False)


if __name__ == "__main__" and not all((TOOLS / "bin" / program).exists() for program in PACKAGES):
    asyncio.run(install())

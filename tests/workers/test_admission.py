"""Senders that stall must not keep the API from others."""

import asyncio
import socket
import threading
from contextlib import ExitStack

import httpx
import pytest
import uvicorn
from fastapi import FastAPI, Request

from geotag_workers.api import headers
from geotag_workers.api.admission import Admission
from geotag_workers.intake.budget import ByteBudget
from geotag_workers.settings import Settings


@pytest.fixture
def address(monkeypatch):
    monkeypatch.setattr(headers, "_HEADERS_WITHIN_S", 1)
    app, admission = FastAPI(), Admission(Settings.load(threads=1))

    @app.post("/")
    async def measure(request: Request):
        return await admission.work_on(request, len)

    server = uvicorn.Server(uvicorn.Config(app, http=headers.HeaderDeadline, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        yield listener.getsockname()
        server.should_exit = True
        thread.join()


def test_stalled_uploads_keep_nobody_waiting_and_half_sent_headers_are_hung_up_on(address):
    with ExitStack() as held:
        *uploads, silent, half, reused = [held.enter_context(socket.create_connection(address, 30)) for _ in range(35)]
        for upload in uploads:
            upload.sendall(b"POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 10000000\r\n\r\nthe start")
        half.sendall(b"POST / HTTP/1.1\r\nhost")
        reused.sendall(b"POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 0\r\n\r\nPOST / HTTP/1.1\r\nhost")
        assert httpx.post("http://{}:{}/".format(*address), content=b"photo", timeout=30).json() == 5
        assert silent.recv(1) == half.recv(1) == b""
        assert reused.makefile("rb").read().startswith(b"HTTP/1.1 200")
        for upload in uploads:  # they are all still waiting
            upload.setblocking(False)
            with pytest.raises(BlockingIOError):
                upload.recv(1)


def test_photos_that_together_overfill_the_budget_all_arrive_within_its_bound():
    budget, lowest = ByteBudget(100), []

    async def chunks():
        for _ in range(8):
            await asyncio.sleep(0)
            yield bytes(10)

    async def receive():
        with budget.share() as share:
            photo = b"".join([chunk async for chunk in share.counted(chunks())])
            lowest.append(budget.free)
            await asyncio.sleep(0.001)
            return len(photo)

    async def run():
        return await asyncio.wait_for(asyncio.gather(*(receive() for _ in range(20))), 30)

    assert asyncio.run(run()) == [80] * 20
    assert (min(lowest) >= -80, budget.free) == (True, 100)

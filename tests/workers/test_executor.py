import asyncio
import threading

from geotag_workers.intake.events import Upload
from geotag_workers.intake.executor import PhotoExecutor
from geotag_workers.settings import Settings


def test_an_outcome_returns_from_a_backlog_that_is_stuck_and_abandoned_photos_are_not_begun():
    executor, queued, mended, begun = PhotoExecutor(Settings(threads=1)), threading.Event(), threading.Event(), []

    def work(data):
        begun.append(data)
        assert (queued if data == b"0" else mended).wait(30)
        return data

    async def run():
        uploads = [Upload("id", b"%d" % number) for number in range(30)]
        tasks = [asyncio.create_task(executor.run(upload, work, lambda: None)) for upload in uploads]
        await asyncio.sleep(0)
        queued.set()
        assert await asyncio.wait_for(tasks[0], 20) == b"0"
        assert executor.backlog == 28
        for task in tasks[2:-1]:
            task.cancel()
        await asyncio.wait(tasks[2:-1])
        mended.set()
        assert await asyncio.gather(tasks[1], tasks[-1]) == [b"1", b"29"]

    asyncio.run(run())
    assert (begun, executor.backlog) == ([b"0", b"1", b"29"], 0)

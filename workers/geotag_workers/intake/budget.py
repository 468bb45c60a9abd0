"""A bound on the bytes of photos in memory. They count as they arrive, so a slow sender holds only what it has sent."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Iterator
from contextlib import contextmanager

from geotag.photos.decoding import check_size


class ByteBudget:
    """It is exceeded by at most a chunk for each sender, and one photo."""

    def __init__(self, total: int) -> None:
        self.free = total
        self.finishing: set[Share] = set()
        """The photos that will free their bytes without more room: the whole ones, and one that may overdraw."""
        self.changed = asyncio.Event()

    @contextmanager
    def share(self) -> Iterator["Share"]:
        share = Share(self)
        try:
            yield share
        finally:
            share.release()


class Share:
    """One photo's part of the budget."""

    def __init__(self, budget: ByteBudget) -> None:
        self._budget, self._size = budget, 0
        self.is_waiting = False

    async def counted(self, chunks: AsyncIterable[bytes]) -> AsyncGenerator[bytes, None]:
        async for chunk in chunks:
            check_size(self._size + len(chunk))
            await self._take(len(chunk))
            yield chunk
        self._budget.finishing.add(self)

    def release(self) -> None:
        self._budget.free += self._size
        self._budget.finishing.discard(self)
        self._budget.changed.set()
        self._size = 0

    async def _take(self, size: int) -> None:
        budget = self._budget
        while size > max(budget.free, 0) and self not in budget.finishing:
            if not budget.finishing:  # parts of photos fill the budget, and would wait for each other for ever
                budget.finishing.add(self)
                break
            self.is_waiting = True
            budget.changed.clear()
            await budget.changed.wait()
            self.is_waiting = False
        budget.free -= size
        self._size += size

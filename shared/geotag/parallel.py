"""Using the cores we were given, one photo a thread."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")
# For each thread. One photo may take as long as dozens of others, and the other threads must not wait for it.
_ITEMS_AHEAD, _OUTCOMES_AHEAD = 4, 64


def available_cores() -> int:
    """The cores this process may run on, or its container's CPU quota where that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if _CGROUP_QUOTA.exists():
        quota, period = _CGROUP_QUOTA.read_text().split()
        if quota != "max":
            return min(cores, math.ceil(int(quota) / int(period)))
    return cores


def map_in_order(function: Callable[[Item], Outcome], items: Iterable[Item], threads: int) -> Iterator[Outcome]:
    """Like `map`, on threads, reading only a little ahead so that memory does not grow with the input."""
    pool = ThreadPoolExecutor(threads)
    in_order: deque[Future[Outcome]] = deque()
    unfinished: set[Future[Outcome]] = set()
    try:
        for item in items:
            in_order.append(future := pool.submit(function, item))
            unfinished.add(future)
            if len(unfinished) >= _ITEMS_AHEAD * threads:
                unfinished = wait(unfinished, return_when=FIRST_COMPLETED).not_done
            while in_order and (in_order[0].done() or len(in_order) >= _OUTCOMES_AHEAD * threads):
                yield in_order.popleft().result()
        while in_order:
            yield in_order.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def use_serial_algebra() -> None:
    """Hold BLAS to one thread, for the whole process, as its thread pool knows no finer setting.

    Our matrices are small. Its threads would only spin, and take the cores from other photos.
    """
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")

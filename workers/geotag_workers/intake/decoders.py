"""Decoding in child processes, so that a photo which crashes or hangs a codec costs only that photo."""

import math
import os
import pickle
import queue
import resource
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Self

from geotag.errors import InputError
from geotag.photos.decoding import Photo, decode, large_photo_turn

_CHILD_MEMORY_BYTES = 2 * 2**30
_KEPT_BYTES = 16 * 2**20
# Holds a usual photo's pixels, so that they cross in one piece.
_BUFFER_BYTES = 2**20
_WANTS_TURN = "turn"
_STEP_S = 0.25


class DecoderPool:
    def __init__(self, deadline_s: float, module: str = __name__) -> None:
        self._deadline_s, self._module = deadline_s, module
        self._idle: queue.LifoQueue[_Child] = queue.LifoQueue()

    def started(self) -> Self:
        """With a child ready, so that the first photo does not wait for one."""
        self._idle.put(_Child(self._module))
        return self

    def __call__(self, data: bytes, area: int) -> Photo:
        try:
            return self._attempt(self._idle.get_nowait(), data, area)
        except (queue.Empty, EOFError, OSError):
            pass
        # A used child may have died of anything. A photo is blamed only for the death of a fresh one.
        child = _Child(self._module)
        try:
            return self._attempt(child, data, area)
        except TimeoutError:
            raise InputError("decode_timeout", f"decoding took longer than {self._deadline_s:g} s") from None
        except (EOFError, OSError):
            raise InputError("decoder_crashed", "the photo ended the process that decoded it") from None

    def _attempt(self, child: "_Child", data: bytes, area: int) -> Photo:
        try:
            answer = child.decode(data, area, self._deadline_s)
        except BaseException:
            child.close()
            raise
        self._idle.put(child)
        if isinstance(answer, InputError):
            raise answer
        return answer


class _Pipe:
    """Strictly by turns. multiprocessing's would copy the pixels thrice, and take Python's lock for each piece."""

    def __init__(self, end: socket.socket) -> None:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        self._end, self._reader, self._poll = end, os.fdopen(end.fileno(), "rb", closefd=False), select.poll()
        self._poll.register(end, select.POLLIN)

    def send(self, message: object) -> None:
        pickle.dump(message, self)  # which writes large parts as they are, without a copy

    def write(self, data: bytes) -> None:
        self._end.sendall(data)

    def recv(self) -> Any:
        try:
            return pickle.load(self._reader)
        except pickle.UnpicklingError:  # cut short
            raise EOFError from None

    def poll(self, within_s: float) -> bool:
        return bool(self._poll.poll(1000 * within_s))

    def close(self) -> None:
        self._end.close()


class _Child:
    def __init__(self, module: str) -> None:
        ours, theirs = socket.socketpair()
        self._pipe = _Pipe(ours)
        with theirs:
            # It parses strangers' files, so it gets none of our secrets.
            environment = {
                "OPENBLAS_NUM_THREADS": "1",
                "MALLOC_ARENA_MAX": "2",
                # Or it would return its buffers after each photo, and the page faults would cost more than decoding.
                "MALLOC_MMAP_THRESHOLD_": str(_KEPT_BYTES // 2),
                "MALLOC_TRIM_THRESHOLD_": str(_KEPT_BYTES),
                "PYTHONPATH": os.pathsep.join(sys.path),
            }
            environment |= {name: value for name, value in os.environ.items() if name.startswith(("LD_", "DYLD_"))}
            command = [sys.executable, "-m", module, str(theirs.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], env=environment)
        self._pipe.recv()  # so that a failure to start is never taken for a photo's doing

    def decode(self, data: bytes, area: int, deadline_s: float) -> Photo | InputError:
        self._pipe.send((data, area))
        with ExitStack() as held:
            has_turn = False
            while self._answers_within(deadline_s):
                answer = self._pipe.recv()
                if isinstance(answer, Photo | InputError):
                    return answer
                has_turn = has_turn or held.enter_context(large_photo_turn)
                self._pipe.send(_WANTS_TURN)
        raise TimeoutError

    def _answers_within(self, deadline_s: float) -> bool:
        """In steps, so that a pause of the whole container costs the photo one step and not its deadline."""
        return any(self._pipe.poll(min(_STEP_S, deadline_s)) for _ in range(math.ceil(deadline_s / _STEP_S)))

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._pipe.close()


class _ParentsTurn:
    """The parent holds the lock on large photos for us, and so can free it if we die."""

    def __init__(self, pipe: _Pipe) -> None:
        self._pipe = pipe

    def __enter__(self) -> None:
        self._pipe.send(_WANTS_TURN)
        self._pipe.recv()

    def __exit__(self, *_error: object) -> None:
        """The parent frees the lock when our answer arrives."""


def serve(decoder: Callable[[bytes, int, _ParentsTurn], Photo]) -> None:
    # The parent finishes its photos on these signals, and we end when its pipe closes.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if sys.platform == "linux":
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(
            resource.RLIMIT_DATA, (_CHILD_MEMORY_BYTES if hard < 0 else min(hard, _CHILD_MEMORY_BYTES), hard)
        )
    pipe = _Pipe(socket.socket(fileno=int(sys.argv[1])))
    with suppress(EOFError, ConnectionError):
        pipe.send("ready")
        while True:
            data, area = pipe.recv()
            try:
                pipe.send(decoder(data, area, _ParentsTurn(pipe)))
            except InputError as error:
                pipe.send(error)
            del data  # an idle child need not keep the photo


if __name__ == "__main__":
    serve(decode)

"""A decoding child that dies on photos ending in `crash`, and hangs on those ending in `hang`, as a codec might."""

import os
import signal
import time

from geotag.photos.decoding import decode
from geotag_workers.intake.decoders import serve


def fragile(data, area, turn):
    if data.endswith(b"crash"):
        with turn:
            os.kill(os.getpid(), signal.SIGKILL)
    if data.endswith(b"hang"):
        time.sleep(600)
    return decode(data, area, turn)


serve(fragile)

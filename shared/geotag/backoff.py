"""How long to wait before trying again."""

import random
from collections.abc import Iterator

_FIRST_DELAY_S = 0.1
# Short, so that work resumes soon after an outage ends.
_MAX_DELAY_S = 2.0


def backoff_delays() -> Iterator[float]:
    """Growing, and uneven so that workers do not all come back at once."""
    delay = _FIRST_DELAY_S
    while True:
        yield delay * random.uniform(0.5, 1)
        delay = min(2 * delay, _MAX_DELAY_S)

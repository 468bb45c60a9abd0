"""`geotag run indexer`, killed by SIGKILL at a chosen write or deletion in its store."""

import os
import re
import signal
import sys

from geotag.index.blobs import Folder
from geotag_workers.cli import main

WHEN, OPERATION, PATTERN = sys.argv[1:]
original = getattr(Folder, OPERATION)


def dying(self, target, *arguments, **options):
    target = target if OPERATION == "write" else list(target)
    is_due = re.search(PATTERN, str(target))
    if not (is_due and WHEN == "before"):
        original(self, target, *arguments, **options)
    if is_due:
        os.kill(os.getpid(), signal.SIGKILL)


setattr(Folder, OPERATION, dying)
sys.argv = ["geotag", "run", "indexer"]
main()

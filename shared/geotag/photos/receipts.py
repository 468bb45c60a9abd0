"""Which photos were given a pin. A sidecar that its owner has deleted cannot say so itself."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from geotag.state import state_folder


def has_receipt(photo: Path) -> bool:
    with suppress(OSError):
        return _receipt(photo).exists()
    return False


def set_receipt(photo: Path, is_pinned: bool) -> None:
    # Without a writable home, the sidecar's own record still covers a pin that was deleted from it.
    with suppress(OSError):
        receipt = _receipt(photo)
        if is_pinned:
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()
        else:
            receipt.unlink()


def _receipt(photo: Path) -> Path:
    """Cameras use names again, so the file's time of change is part of what names the photo."""
    name = hashlib.sha256(os.fsencode(f"{photo.resolve()} {photo.stat().st_mtime_ns}")).hexdigest()[:32]
    return state_folder() / "pins" / name

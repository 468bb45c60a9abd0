"""A model's files, and the identity that ties an index to them."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from geotag.arrays import Array
from geotag.errors import SetupError
from geotag.files import cache_folder, write_atomically

DEFAULT_MODEL = "facebook/dinov2-small"
FILES = ("config.json", "model.safetensors")


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    graph_folder: Path = field(default_factory=cache_folder)
    """Where the ONNX graph that is made from them is kept."""
    prefix: ClassVar[str] = ""
    """Of the names of the tensors that we use."""

    @cached_property
    def config(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "config.json").read_bytes()))

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the weights, remembered for as long as the file stays the same."""
        weights = (self.folder / "model.safetensors").resolve()
        status = weights.stat()
        stamp = hashlib.sha256(os.fsencode(f"{weights} {status.st_size} {status.st_mtime_ns}")).hexdigest()
        note = cache_folder() / f"{stamp}.sha256"
        if not note.exists():
            write_atomically(note, self._hash_weights().encode())
        return note.read_text()

    def weights(self, *names: str) -> dict[str, Array]:
        """The named tensors, or all of them."""
        from safetensors import safe_open

        with safe_open(self.folder / "model.safetensors", "numpy") as file:
            stored = [key.removeprefix(self.prefix) for key in file.keys() if key.startswith(self.prefix)]  # noqa: SIM118
            return {name: file.get_tensor(self.prefix + name).astype("float32", copy=False) for name in names or stored}

    def _hash_weights(self) -> str:
        with (self.folder / "model.safetensors").open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Backbone(ModelFiles):
    @classmethod
    def find(cls, name: str) -> "Backbone":
        folder = model_folder(name, FILES)
        backbone = cls(str(folder.resolve()) if Path(name).is_dir() else name, folder)
        if backbone.config.get("model_type") != "dinov2" or backbone.config.get("use_swiglu_ffn"):
            raise SetupError("bad_model", f"the model {name} is not DINOv2 small, base or large")
        return backbone


def model_folder(name: str, files: tuple[str, ...]) -> Path:
    """`name` is a folder or a model on the Hugging Face hub, which is contacted only when it is not cached."""
    folder = Path(name) if Path(name).is_dir() else _download(name, files)
    if missing := [file for file in files if not (folder / file).is_file()]:
        raise SetupError("bad_model", f"the model {name} lacks {' and '.join(missing)}")
    return folder


def _download(name: str, files: tuple[str, ...]) -> Path:
    import huggingface_hub.constants

    # By the cache's documented layout, since importing the client that would look it up takes 0.15 s.
    cached = Path(huggingface_hub.constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    with suppress(OSError):
        folder = cached / "snapshots" / (cached / "refs" / "main").read_text()
        if all((folder / file).is_file() for file in files):
            return folder
    with hub_errors(name):
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=list(files)))


@contextmanager
def hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        reason = f"the model {name} is not a folder, and cannot be had from the Hugging Face hub: {error}"
        raise SetupError("bad_model", reason) from None

"""One version of an index: which segments it is made of, and which of their rows have ended."""

import hashlib
import json
import uuid
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

from geotag.errors import SetupError
from geotag.index.ordering import LogProgress
from geotag.options import LANDMARK_USERS
from geotag.records import FeatureModel

FORMAT = 2
# Format 1 is format 2 without the fields that came later, so the same code reads both.
_READABLE_FORMATS = (1, 2)
# A row is seen by the versions from its `since` up to, and without, its `until`.
NEVER = 2**63 - 1
REMOVED = 0

# An index may come from someone else, and we delete what its state names. So no name may leave the store.
Name = Annotated[str, Field(pattern=r"^[0-9a-f-]+$")]
OwnPath = Annotated[
    str, Field(pattern=r"^(segments|spares|trained|vocabularies|renditions/[0-9a-f]{2})/[0-9a-f-]+\.[a-z]+$")
]


class SegmentEntry(BaseModel):
    name: Name
    rows: int
    rows_sha256: str
    details_sha256: str
    published: int = 0
    """The `since` of the rows that were written before their version was known."""
    first_ended: int = NEVER
    """The earliest `until` that the segment's own file holds."""
    ended: dict[int, int] = {}
    """The `until` of each row that has ended since the segment was written."""
    standing: str = ""
    """Which rows are public because their scene is: see `standing.py`."""
    has_search_file: bool = False

    @property
    def paths(self) -> list[str]:
        """The rows, the text and the features; then spare copies of the first two, which cannot be made again.

        A large segment's search file comes last.
        """
        own = [f"segments/{self.name}.{suffix}" for suffix in ("npy", "jsonl", "features")]
        return [*own, *map(spare_path, own[:2]), *([self.search_path] if self.has_search_file else [])]

    @property
    def search_path(self) -> str:
        return f"segments/{self.name}.search"


class TrainingEntry(BaseModel):
    path: OwnPath
    sha256: str
    data_version: int
    until: int = NEVER
    rolled_back: bool = False
    has_members: bool = False
    """Whether it says which photos each name and centre rests on. Older ones also learnt from private photos."""


class Naming(BaseModel):
    """The operator's word on a landmark. Numbers change with each training, so it is known by some of its photos."""

    keys: list[str]
    label: str | None
    """None hides its name."""


class IndexState(BaseModel):
    uid: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """The same in all versions of an index, and in no other index."""
    version: int = 0
    created: float = 0
    model: FeatureModel
    shards: int = 1
    photos: int = 0
    segments: list[SegmentEntry] = []
    trainings: list[TrainingEntry] = []
    changes_since_training: int = 0
    building: bool = False
    logs: dict[str, LogProgress] = {}
    """How far each partition of labeled photos has been applied."""
    landmark_users: int = LANDMARK_USERS
    """The uploaders that make a scene public."""
    review: Literal["none", "due", "done"] = "none"
    """Of the segments' `standing`: never made, to be made anew, or to be followed up from the rows that changed."""
    namings: list[Naming] = []
    withdrawn: dict[str, int] = {}
    """By key, the version from which earlier trainings may no longer use a photo. Compaction rewrites those."""
    withdrawn_at: int = 0
    """The last version that removed or withdrew anything."""
    erased_at: int = 0
    """What was removed or withdrawn up to this version is in no file."""
    swept_at: int = 0
    """Files that were written before this version, and that it does not name, have been deleted."""
    garbage: list[OwnPath] = []
    """Files that this version made useless. Listed, so that a crash cannot leave them behind."""

    @property
    def training(self) -> TrainingEntry | None:
        return next((training for training in self.trainings if training.until == NEVER), None)

    def withdraw(self, keys: list[bytes]) -> None:
        if keys:
            self.withdrawn |= {key.hex(): self.version for key in keys}
            self.withdrawn_at = self.version

    def dumps(self) -> bytes:
        body = self.model_dump(mode="json")
        return json.dumps({"format": FORMAT, "sha256": _checksum(body), "manifest": body}).encode()

    @classmethod
    def loads(cls, data: bytes, path: str) -> Self:
        try:
            document = json.loads(data)
            if document["format"] not in _READABLE_FORMATS:
                reason = f"{path} has index format {document['format']}, and this geotag reads formats up to {FORMAT}"
                raise SetupError("format_mismatch", f"{reason}; upgrade geotag")
            if document["sha256"] == _checksum(document["manifest"]):
                return cls.model_validate(document["manifest"])
        except (ValueError, LookupError, TypeError):
            pass
        raise damaged(path)


def spare_path(path: str) -> str:
    return f"spares/{path.rpartition('/')[2]}"


def damaged(path: str, how: str = "does not match its checksum") -> SetupError:
    return SetupError("damaged_index", f"the index is damaged: {path} {how}; run `geotag index check`")


def _checksum(body: Any) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()

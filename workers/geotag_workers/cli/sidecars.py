"""`locate --xmp`: writing each result's sidecar, and telling the user what became of it."""

from collections import Counter
from typing import TYPE_CHECKING

from geotag.errors import InputError
from geotag.results import Result
from geotag_workers.cli.output import note

if TYPE_CHECKING:
    from geotag.photos.estimates import SidecarName
    from geotag.photos.sources import Entry

_REFUSALS = {
    "rejected": "its pin was deleted, and stays so; --xmp-force writes it again",
    "theirs": "its sidecar holds a position that another program wrote, and stays as it is",
    "shared": "its sidecar also serves another photo that has a position, and stays as it is",
}
_PLANS = {"written": "would write the estimate to", "withdrawn": "would withdraw the estimate from"}


class SidecarWriter:
    def __init__(self, name: "SidecarName", *, dry_run: bool, force: bool, withdraws: bool = True) -> None:
        self._withdraws = withdraws
        self._name, self._dry_run, self._force = name, dry_run, force
        self._actions: Counter[str] = Counter()

    def save(self, entry: "Entry", result: Result) -> bool:
        """False where the sidecar could not be written."""
        from geotag.photos.estimates import write_estimate

        # With a shard missing, finding no match says nothing against an earlier estimate.
        if (result.degraded or not self._withdraws) and result.status == "unlocated":
            return True
        try:
            outcome = write_estimate(entry.path, result, name=self._name, dry_run=self._dry_run, force=self._force)
        except InputError as error:
            note(f"{entry.id}: {error.message} [{error.code}]")
            return False
        self._actions[outcome.action] += 1
        if outcome.action in _REFUSALS:
            note(f"{entry.id}: {_REFUSALS[outcome.action]}")
        elif self._dry_run and outcome.action in _PLANS:
            note(f"{entry.id}: {_PLANS[outcome.action]} {outcome.sidecar}")
        return True

    def summarise(self) -> None:
        counts = f"{self._actions['written']} written, {self._actions['withdrawn']} withdrawn"
        note(
            f"dry run, so nothing was changed; estimates would be: {counts}"
            if self._dry_run
            else f"estimates: {counts}"
        )

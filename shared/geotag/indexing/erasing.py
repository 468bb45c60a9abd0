"""Compaction in full: afterwards, no file of the store holds anything of a removed photo."""

from geotag.index import compaction
from geotag.index.state import IndexState, TrainingEntry
from geotag.index.writer import IndexWriter
from geotag.models.trained import TrainedModels


def compact_and_erase(writer: IndexWriter, keep_versions_s: float, *, merge_all: bool = False) -> IndexState:
    """From the segments, from what crashed writers left, and from every kept training."""
    before = writer.store.require_latest()
    state = compaction.compact(writer, keep_versions_s, merge_all=merge_all)
    if before.withdrawn_at <= before.erased_at and all(training.has_members for training in state.trainings):
        return state
    compaction.sweep_now(writer)
    return writer.writing(lambda begun: _rewrite_trainings(writer, begun, before.version))


def _rewrite_trainings(writer: IndexWriter, state: IndexState, erased_at: int) -> IndexState:
    store, copies, latest_withdrawal = (
        writer.store,
        dict[str, TrainingEntry](),
        max(state.withdrawn.values(), default=0),
    )
    for training in state.trainings:
        if not training.has_members or training.data_version < latest_withdrawal:
            data = TrainedModels.mended(store, state, training).dumps()
            if not training.has_members or data != store.read_training(training):
                copies[training.path] = store.write_training(data, training.data_version)

    def change(draft: IndexState) -> bool:
        # A training that was published meanwhile began after the sweep, and so after all that is erased here.
        for training in draft.trainings:
            if copy := copies.get(training.path):
                draft.garbage.append(training.path)
                training.path, training.sha256, training.has_members = copy.path, copy.sha256, True
        draft.garbage += [copy.path for path, copy in copies.items() if path not in draft.garbage]
        draft.withdrawn = {key: version for key, version in draft.withdrawn.items() if version > erased_at}
        draft.erased_at = max(draft.erased_at, erased_at)
        return True

    return writer.commit(change, [copy.path for copy in copies.values()], state)

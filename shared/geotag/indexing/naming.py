"""The operator's last word on landmarks' names."""

from geotag.errors import SetupError
from geotag.index.state import IndexState
from geotag.index.writer import IndexWriter
from geotag.locating.presets import load_models
from geotag.mmlc.tags import tag_key


def name_landmarks(writer: IndexWriter, which: str, label: str | None) -> IndexState:
    """Rename every landmark that has the name or the number `which`, or with no label hide it."""
    if label is not None and not tag_key(label):
        raise SetupError("bad_setting", "a landmark's name needs a letter or a digit")

    def change(draft: IndexState) -> bool:
        landmarks = load_models(writer.store, draft).landmarks
        listed = landmarks.listed(everything=True)
        chosen = [each for each in listed if each.label and tag_key(each.label) == tag_key(which)]
        chosen = chosen or [each for each in listed if str(each.numbers[0]) == which]
        if not (numbers := [number for each in chosen for number in each.numbers]):
            raise SetupError("no_such_landmark", f"no landmark is called {which}; see `geotag index landmarks`")
        draft.namings = [naming for naming in draft.namings if landmarks.subject_of(naming) not in numbers]
        draft.namings += [landmarks.naming(number, label) for number in numbers]
        return True

    return writer.commit(change)

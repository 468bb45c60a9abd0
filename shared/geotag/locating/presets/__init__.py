"""Presets: all that differs between kinds of features. Nothing outside this package asks which one an index has."""

from dataclasses import replace

from geotag.features.extractor import DEFAULT_PATCHES
from geotag.index.state import IndexState
from geotag.index.store import Store
from geotag.locating.presets.base import AnyExtractor, ExtractorOptions, Preset
from geotag.locating.presets.paper import PaperPreset
from geotag.locating.presets.patches import PatchPreset
from geotag.models.calibration import GLANCES
from geotag.models.trained import TrainedModels
from geotag.options import PresetName
from geotag.records import FeatureModel

PRESETS: dict[PresetName, Preset] = {
    "default": PatchPreset(DEFAULT_PATCHES),
    "accurate": PatchPreset(2 * DEFAULT_PATCHES),
    "paper": PaperPreset(),
}


def preset_of(model: FeatureModel) -> Preset:
    return PRESETS["paper"] if model.kind == "rootsift" else PatchPreset(model.patches)


def load_extractor(store: Store, model: FeatureModel, options: ExtractorOptions) -> AnyExtractor:
    return preset_of(model).load_extractor(store, model, options)


def load_models(store: Store, state: IndexState) -> TrainedModels:
    default = preset_of(state.model).default_calibration
    models = TrainedModels.read(store, state, default)
    if not models.calibration.stages and default.stages:
        # A training of format 1 weighed other evidence. Its landmarks and transforms still serve.
        return replace(models, calibration=default)
    # How a glance is taken is the release's choice, and so are its weights.
    stages = models.calibration.stages | {stage: each for stage, each in default.stages.items() if stage in GLANCES}
    return replace(models, calibration=models.calibration.model_copy(update={"stages": stages}))

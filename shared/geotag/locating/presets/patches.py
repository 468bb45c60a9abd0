"""The default and the accurate preset: one pass of DINOv2 gives a global descriptor and a code for each patch."""

from collections.abc import Sequence
from dataclasses import dataclass

from geotag.dvem.scoring import Parameters
from geotag.dvem.verification import patch_matcher
from geotag.features.extractor import Extractor
from geotag.index.layouts import PatchLayout
from geotag.index.search import Query
from geotag.index.store import Store
from geotag.locating import orientation
from geotag.locating.presets import patch_evidence
from geotag.locating.presets.base import AnyExtractor, ExtractorOptions, Preset, ReadPhoto
from geotag.models.calibration import Calibration, read_default
from geotag.models.fitting import SpotExample, excess_bias, fit_radius, lowered
from geotag.models.logit import Example
from geotag.records import FeatureModel, Features


@dataclass(frozen=True)
class PatchPreset(Preset):
    patches: int

    layout = PatchLayout
    dvem_parameters = Parameters()
    default_calibration = read_default("patches")
    has_witness = True
    max_trial_photos = 250
    stores_query_features = True

    matcher = staticmethod(patch_matcher)
    rows_to_verify = staticmethod(patch_evidence.rows_to_verify)
    place_evidence = staticmethod(patch_evidence.place_evidence)
    turn_to_upright = staticmethod(orientation.turn_to_upright)

    def new_extractor(self, store: Store, photos: Sequence[ReadPhoto], options: ExtractorOptions) -> AnyExtractor:
        return Extractor(options.model, options.patches or self.patches, options.device, options.witness_model)

    def load_extractor(self, store: Store, model: FeatureModel, options: ExtractorOptions) -> AnyExtractor:
        return Extractor(options.model or model.name, model.patches, options.device, options.witness_model, model)

    def extractor_files(self, model: FeatureModel) -> list[str]:
        return []

    def query(self, features: Features, limit: int, version: int) -> Query:
        return Query(features.descriptor, limit, version)

    def calibrate(self, places: Sequence[Example], spots: Sequence[SpotExample]) -> Calibration:
        """An index can only make the default more cautious: its own photos are far easier than a real queue."""
        fitted = self.default_calibration.model_copy()
        fitted.places = {name: lowered(each, excess_bias(each, places)) for name, each in fitted.places.items()}
        # Trials are not proved, which would take too long, so the witnessed ones speak for that stage too.
        witnessed = [example for example in places if "witness" in example.evidence]
        excess, stages = excess_bias(fitted.stages["witnessed"], witnessed), fitted.stages
        fitted.stages = stages | {stage: lowered(stages[stage], excess) for stage in ("witnessed", "proved")}
        fitted.radius_factor = fit_radius(spots, fitted)
        return fitted

    def marker_radius(self, pixels_an_element: float) -> float:
        return 0.3 * pixels_an_element

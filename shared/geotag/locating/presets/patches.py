"""The default and the accurate preset: one pass of DINOv2 gives a global descriptor and a code for each patch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geotag.arrays import Array
from geotag.dvem.scoring import Parameters
from geotag.dvem.verification import patch_matcher
from geotag.features.extractor import Extractor
from geotag.index.layouts import PatchLayout
from geotag.index.search import Query
from geotag.index.store import Store
from geotag.locating import orientation
from geotag.locating.presets import patch_evidence
from geotag.locating.presets.base import AnyExtractor, ExtractorOptions, Preset, ReadPhoto
from geotag.locating.retrieval import Shortlist
from geotag.models.calibration import Calibration, PlaceWeights
from geotag.models.logit import BIAS, Example, fit
from geotag.records import FeatureModel, Features

# The defaults count as much as about this many trials.
_PRIOR_STRENGTH = 60.0
# These rest on transforms fitted to an index, so no default can weigh them. They start with half the say.
_FITTED_EVIDENCE = ("whitened", "whitened_few", "whitened_share", "mmlc")
_FITTED_PRIOR = 1.5
# With no trials to weigh it by, MMLC gets a small say between rivals.
_UNCALIBRATED_MMLC = 0.5
# Most indexes have rivals in every trial. What little this evidence varies there must not decide its weight.
_MIN_SPREADS = {patch_evidence.UNCONTESTED: 0.3}
# The places' weights are from `python -m tests.benchmarks.defaults`, which says what they were fitted on.
_DEFAULT_CALIBRATION = Calibration(
    places={
        "fused": {
            BIAS: -7.96,
            "similarity": 3.44,
            "similarity_lead": 2.73,
            "similarity_few": 2.15,
            "similarity_few_lead": 2.1,
            "similarity_uncontested": 6.39,
            "share": 3.25,
            "share_lead": 2.21,
            "likeness_few": 12.63,
            "likeness_few_lead": 2.65,
            "advantage": 6.96,
            "advantage_lead": 1.89,
            "variety": 12.25,
            "likeness_variety": 14.66,
            "dvem": 0.0,
            "dvem_lead": 1.48,
        },
        "dvem": {BIAS: -4.54, "dvem": 12.02, "dvem_lead": 7.87},
        "gvr": {BIAS: -4.67, "gvr": 9.79, "gvr_lead": 31.46},
        "visnn": {BIAS: -6.73, "similarity": 9.1, "similarity_lead": 6.92},
    },
    spots={
        "whitened": 5.0,
        "whitened_share": 10.0,
        "likeness": 20.0,
        "dvem": 10.0,
        "mmlc": 2.0,
        "claim": 10.0,
        "rarity": 5.0,
        "solitude": 0.3,
    },
    radius_factor=4.0,
)


@dataclass(frozen=True)
class PatchPreset(Preset):
    patches: int

    layout = PatchLayout
    dvem_parameters = Parameters()
    default_calibration = _DEFAULT_CALIBRATION
    max_trial_photos = 1000
    stores_query_features = True

    matcher = staticmethod(patch_matcher)
    rows_to_verify = staticmethod(patch_evidence.rows_to_verify)
    place_evidence = staticmethod(patch_evidence.place_evidence)
    viewpoint_evidence = staticmethod(patch_evidence.viewpoint_evidence)
    turn_to_upright = staticmethod(orientation.turn_to_upright)

    def new_extractor(self, store: Store, photos: Sequence[ReadPhoto], options: ExtractorOptions) -> AnyExtractor:
        return Extractor(options.model, options.patches or self.patches, options.device)

    def load_extractor(self, store: Store, model: FeatureModel, options: ExtractorOptions) -> AnyExtractor:
        extractor = Extractor(options.model or model.name, model.patches, options.device)
        model.require(extractor.model)
        return extractor

    def extractor_files(self, model: FeatureModel) -> list[str]:
        return []

    def query(self, features: Features, limit: int, version: int) -> Query:
        return Query(features.descriptor, limit, version)

    def rank_viewpoints(self, shortlist: Shortlist, members: Array) -> Array:
        return members[np.argsort(-shortlist.whitened_similarities[members], kind="stable")]

    def fit_places(self, examples: Sequence[Example]) -> PlaceWeights:
        priors = self.default_calibration.places
        if not examples:
            return priors | {"fused": priors["fused"] | {"mmlc_lead": _UNCALIBRATED_MMLC}}
        whole = (BIAS, patch_evidence.UNCONTESTED)
        fused = {name: weight if name in whole else weight / 2 for name, weight in priors["fused"].items()}
        fused |= {name + suffix: _FITTED_PRIOR for name in _FITTED_EVIDENCE for suffix in ("", "_lead")}
        priors = priors | {"fused": fused}
        return {method: fit(examples, prior, _PRIOR_STRENGTH, _MIN_SPREADS) for method, prior in priors.items()}

    def marker_radius(self, pixels_an_element: float) -> float:
        return 0.3 * pixels_an_element

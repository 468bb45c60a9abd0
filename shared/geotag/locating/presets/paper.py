"""DVEM as published: RootSIFT, a visual vocabulary and an inverted file. No neural network is involved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from geotag.arrays import Array
from geotag.dvem.scoring import PAPER
from geotag.dvem.verification import keypoint_matcher
from geotag.errors import InputError
from geotag.index.layouts import KeypointLayout
from geotag.index.search import Query, Words
from geotag.index.store import Store, vocabulary_path
from geotag.locating.places import Places, group_by_place, per_place, with_leads
from geotag.locating.presets.base import AnyExtractor, ExtractorOptions, Preset, ReadPhoto
from geotag.locating.retrieval import Shortlist
from geotag.locating.verification import Verification
from geotag.models.calibration import Calibration
from geotag.models.fitting import SpotExample, fit_radius, fit_spots
from geotag.models.logit import BIAS, Example, fit
from geotag.models.spots import Viewpoints
from geotag.parallel import map_in_order
from geotag.photos.decoding import decode
from geotag.records import FeatureModel, Features, Keypoints

# Enough for the full vocabulary, in 2 GB.
_MAX_VOCABULARY_PHOTOS = 3000
# Beyond these, a viewpoint has next to no weight.
_VIEWPOINTS_A_PLACE = 16
# Weak, since there are few weights to learn, and few trials to outweigh the defaults with.
_PRIOR_STRENGTH = 10.0
# From `python -m tests.benchmarks.paper_defaults`, each bias lowered by 2: as fitted, one pin in ten was wrong.
_DVEM_WEIGHTS = {BIAS: -7.37, "dvem": 0.18, "dvem_lead": 0.25, "winners_strength": 0.71, "winners_lead": 0.83}
_DEFAULT_CALIBRATION = Calibration(
    places={
        "fused": _DVEM_WEIGHTS,
        "dvem": _DVEM_WEIGHTS,
        "gvr": {BIAS: -8.03, "gvr": 1.14, "gvr_lead": 0.44},
        "visnn": {BIAS: -7.89, "nearest": 1.25, "nearest_lead": 0.47},
    },
    spots={"strength": 1.0},
    radius_factor=4.0,
)


@dataclass(frozen=True)
class PaperPreset(Preset):
    layout = KeypointLayout
    dvem_parameters = PAPER
    default_calibration = _DEFAULT_CALIBRATION
    has_witness = False
    max_trial_photos = 300
    # A query has several words a keypoint, where a reference keeps one.
    stores_query_features = False

    def new_extractor(self, store: Store, photos: Sequence[ReadPhoto], options: ExtractorOptions) -> AnyExtractor:
        """Learns a vocabulary from an even sample. It is stored, and is to the index what a backbone is."""
        from geotag.features.rootsift import detect
        from geotag.features.vocabulary import SiftExtractor, fit_vocabulary

        none = np.zeros((0, 128), np.float32)

        def describe(read: ReadPhoto) -> Array:
            try:
                return detect(decode(read(), SiftExtractor.area).pixels)[1]
            except (InputError, FileNotFoundError):  # reported when it is indexed, or erased since
                return none

        sample = np.sort(np.random.default_rng(0).permutation(len(photos))[:_MAX_VOCABULARY_PHOTOS])
        descriptors = map_in_order(describe, [photos[at] for at in sample], options.threads)
        store.write_vocabulary(vocabulary := fit_vocabulary(np.concatenate([none, *descriptors])))
        return SiftExtractor(vocabulary)

    def load_extractor(self, store: Store, model: FeatureModel, options: ExtractorOptions) -> AnyExtractor:
        from geotag.features.vocabulary import SiftExtractor

        return SiftExtractor(store.read_vocabulary(model))

    def extractor_files(self, model: FeatureModel) -> list[str]:
        return [vocabulary_path(model.sha256)]

    def query(self, features: Features, limit: int, version: int) -> Query:
        keypoints = cast(Keypoints, features.elements)
        words = Words(keypoints.words, keypoints.codes, keypoints.owners)
        return Query(features.descriptor, limit, version, words=words)

    matcher = staticmethod(keypoint_matcher)

    def rows_to_verify(self, shortlist: Shortlist) -> Array:
        return np.arange(len(shortlist.hits))

    def place_evidence(self, verification: Verification) -> Places | None:
        """The hits that pass verification are ranked by their geometry."""
        shortlist, strengths = verification.shortlist, verification.element_scores.sum(axis=1)
        ranked = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)]
        if not len(ranked):
            return None
        members = group_by_place(shortlist, ranked)
        dvem, summed = verification.dvem(members), per_place(np.add, strengths, members)
        evidence = {
            "dvem": np.log1p(dvem),
            "gvr": np.log1p(summed),
            "nearest": np.log1p(per_place(np.maximum, strengths, members)),
        }
        evidence = with_leads(evidence, 1, {})
        # Match strength breaks DVEM's ties and says how sure its winner is. It lifts no other location above that.
        is_winner = np.arange(len(members)) == np.lexsort((summed, dvem))[-1]
        evidence["winners_strength"] = is_winner * evidence["gvr"]
        evidence["winners_lead"] = is_winner * evidence["gvr_lead"].clip(min=0)
        hits, rows = shortlist.hits, np.concatenate([place[:_VIEWPOINTS_A_PLACE] for place in members])
        viewpoints = Viewpoints(
            rows, hits.points[rows], hits.accuracies_m[rows], {"strength": np.log1p(strengths[rows])}
        )
        return Places(members, members, hits.points[[place[0] for place in members]], evidence, viewpoints)

    def turn_to_upright(self, verification: Verification) -> int:
        """Upright keypoints of a photo on its side match nothing, and so show no way up."""
        return 0

    def calibrate(self, places: Sequence[Example], spots: Sequence[SpotExample]) -> Calibration:
        fitted = self.default_calibration.model_copy()
        if any(example.credit.any() for example in places):  # from mistakes alone, the bias would fall for ever
            fitted.places = {method: fit(places, prior, _PRIOR_STRENGTH) for method, prior in fitted.places.items()}
        fitted.spots = fit_spots(spots, fitted.spots)
        fitted.radius_factor = fit_radius(spots, fitted)
        return fitted

    def marker_radius(self, pixels_an_element: float) -> float:
        return 6

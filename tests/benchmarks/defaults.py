"""Fits the default calibration on real queries, writes it into the package, and reports it cross-validated.

Run it after changing any evidence: `make benchmark ONLY=defaults`. A fold holds whole photographers of Flickr, whole
landmarks, and whole squares of the streets and the campus. The ablations are refitted and cross-validated likewise.
"""

import json
import zlib
from collections import Counter
from dataclasses import replace
from importlib.resources import files
from itertools import chain

import numpy as np

from geotag.geo import metres
from geotag.locating.gates import Gates
from geotag.models.calibration import GLANCES, Calibration, ordinary_photo
from geotag.models.fitting import fit_radius, spot_examples
from geotag.models.logit import BIAS, fit, probabilities
from geotag.models.spots import find_spot
from geotag.options import DEFAULT_THRESHOLD
from geotag.parallel import use_serial_algebra
from tests.benchmarks.common import report
from tests.benchmarks.trials import other_indexes, proved, queries, street_indexes, trials

FOLDS = 5
STRENGTH = 5
# Below any gate, so that the proof's weights hold wherever that is set.
MIN_PROVED = 0.1
SPOT_KERNEL_M = 25
STREET_M = 25
AT_THE_PLACE_M = 2000
SPOTS = (
    *("similarity", "whitened", "neighbours_share", "likeness", "resemblance", "in_place"),
    *("inliers", "dvem", "mmlc", "claim", "rarity", "solitude"),
)
GLANCE = ("similarity", "similarity_lead", "similarity_few")
VERIFIED = (
    *("similarity", "similarity_uncontested", "whitened", "whitened_share", "variety", "mmlc", "mmlc_lead"),
    *("likeness_few", "advantage", "in_place_lead", "inliers", "dvem", "dvem_lead"),
)
WITNESSED = (*VERIFIED, "witness", "witness_lead", "witness_share", "witness_fit", "witness_variety")
METHODS = {"dvem": ("dvem", "dvem_lead"), "gvr": ("gvr", "gvr_lead"), "visnn": ("similarity", "similarity_lead")}
# These say what a match would score for its layout or its kind alone, and so may count against it.
SIGNED = ("in_place", "in_place_lead")
SIGNED_FOR_SPOTS = (*SIGNED, "similarity", "resemblance")
DVEM_ON_PATCHES = ("dvem", "dvem_lead", "inliers")
ABLATIONS = {
    "nothing": (),
    "MMLC": ("mmlc", "mmlc_lead"),
    "DVEM on patches": DVEM_ON_PATCHES,
    "DVEM on RootSIFT (the proof)": ("proof",),
    "both papers": ("mmlc", "mmlc_lead", *DVEM_ON_PATCHES, "proof"),
    "the second witness": WITNESSED[len(VERIFIED) :],
}


def fold_of(trial):
    return zlib.crc32(trial.query.group.encode()) % FOLDS


def weight_of(trial):
    """Flickr stands for the real queue. Elsewhere in an indexed place's city, a geotag says neither right nor wrong."""
    if trial.query.set == "flickr":
        is_there = trial.example and metres(trial.viewpoints.points, trial.query.truth).min() < AT_THE_PLACE_M
        return 2 if is_there or not trial.is_indexed else 0
    return 1.3 if trial.query.set == "landmarks" else 1


def fitted(pairs, names, signed=SIGNED):
    """From trials, each with the example to learn from."""
    examples = [replace(example, weight=weight_of(trial)) for trial, example in pairs if weight_of(trial)]
    weights = fit(examples, dict.fromkeys((BIAS, *names), 0.0), STRENGTH, signed)
    return {name: round(weight, 2) for name, weight in weights.items()}


def fit_spots(found, without=()):
    examples = spot_examples([(trial.viewpoints, trial.query.truth) for trial in found])
    # The campus has half the queries of the streets, and as much to say.
    examples = [replace(e, weight=1 + (t.query.set == "campus")) for t, e in zip(found, examples, strict=True)]
    start = {name: 0.0 for name in SPOTS if name not in without}
    return {name: round(weight, 2) for name, weight in fit(examples, start, STRENGTH, SIGNED_FOR_SPOTS).items()}


def fit_later_stages(found, without=()):
    names = [name for name in WITNESSED if name not in without]
    witnessed = fitted([(trial, trial.example) for trial in found], names)
    if "proof" in without:
        return {"witnessed": witnessed}
    chances = [probabilities(trial.example.evidence, witnessed) for trial in found]
    reached = [(t, proved(t, each)) for t, each in zip(found, chances, strict=True) if each.max() >= MIN_PROVED]
    return {"witnessed": witnessed, "proved": fitted(reached, [*names, "proof"])}


def verdict(trial, stages):
    """The best place's confidence, and whether it is the right one."""
    chances = probabilities(trial.example.evidence, stages["witnessed"])
    if "proved" in stages and Gates().needs_proof(chances.max()):
        chances = probabilities(proved(trial, chances).evidence, stages["proved"])
    return chances.max(), bool(trial.example.credit[chances.argmax()])


def held_out(found, learn, judge):
    """Each trial with what `judge` makes of it, by what was learnt without its fold."""
    learnt = [learn([trial for trial in found if fold_of(trial) != fold]) for fold in range(FOLDS)]
    return [(trial, judge(trial, learnt[fold_of(trial)])) for trial in found]


def pins(verdicts, index, name):
    counts = Counter(
        is_right
        for trial, (confidence, is_right) in verdicts
        if (trial.index, trial.query.set) == (index, name) and confidence >= DEFAULT_THRESHOLD
    )
    return f"{counts[True]}, {counts[False]}"


def is_hit(trial, weights):
    return np.linalg.norm(find_spot(trial.viewpoints, weights, SPOT_KERNEL_M).point - trial.query.truth) < STREET_M


def report_ablation(name, without, found, streets):
    verdicts = held_out(found, lambda some: fit_later_stages(some, without), verdict)
    hits = held_out(streets, lambda some: fit_spots(some, without), is_hit)
    rates = {
        f"{at}: hit rate": 100 * np.mean([hit for t, hit in hits if t.index == at]) for at in ("streets", "campus")
    }
    counts = {f"{asked}: right, wrong": pins(verdicts, "landmarks", asked) for asked in ("flickr", "landmarks")}
    report("ablation", without=name, **counts, **rates)
    return verdicts


def passes_gates(trial, calibration):
    gates = Gates()
    for example, stage, gate in zip(trial.glances, GLANCES, gates.glances, strict=True):
        if (confidence := probabilities(example.evidence, calibration.stages[stage]).max()) < gate:
            return False
        if confidence >= gates.promising:
            break
    return probabilities(trial.example.evidence, calibration.places["fused"]).max() >= gates.witness


def report_by_index(verdicts):
    for index in dict.fromkeys(trial.index for trial, _ in verdicts if trial.query.set == "landmarks"):
        counts = {f"{asked}: right, wrong": pins(verdicts, index, asked) for asked in ("flickr", "landmarks")}
        report("cross-validated", index=index, **counts)


def fit_calibration(everything, spots):
    found = [trial for trial in everything if trial.example]
    examples = [(trial, trial.example) for trial in found]
    places = {method: fitted(examples, names) for method, names in {"fused": VERIFIED, **METHODS}.items()}
    stages = {stage: fitted([(t, t.glances[at]) for t in everything], GLANCE) for at, stage in enumerate(GLANCES)}
    stages |= fit_later_stages(found)
    calibration = Calibration(places=places, stages=stages, spots=spots, spot_kernel_m=SPOT_KERNEL_M, radius_factor=1)

    def radius_factor(*names):
        asked = (t for t in found if t.index == t.query.set in names and verdict(t, stages)[0] >= DEFAULT_THRESHOLD)
        best = ((t, probabilities(t.example.evidence, stages["witnessed"]).argmax()) for t in asked)
        return fit_radius([(t.viewpoints.among(t.members[at]), t.query.truth) for t, at in best], calibration)

    street_level = radius_factor("streets", "campus")
    calibration.radius_factor = round(max(map(radius_factor, ("streets", "landmarks"))), 2)
    calibration.min_radius_factor = round(street_level, 2)
    return calibration


def write(name, text):
    (files("geotag.models") / "defaults" / f"{name}.json").write_text(text + "\n")


def main():
    use_serial_algebra()
    mean = np.mean([query.features.witness for query in queries("flickr")], axis=0)
    write("ordinary_photo", json.dumps([round(float(value), 5) for value in mean]))
    ordinary_photo.cache_clear()
    # A viewpoint's evidence rests on no weights, and a place's rests on the viewpoints'.
    calibration = Calibration(places={}, spots={"claim": 1}, radius_factor=1)
    streets = [trial for trial in trials(street_indexes(), calibration) if trial.example]
    calibration.spots = fit_spots(streets)
    everything = list(trials(chain(street_indexes(), other_indexes()), calibration))
    fitted_defaults = fit_calibration(everything, calibration.spots)
    write("patches", fitted_defaults.model_dump_json(indent=2))
    found = [trial for trial in everything if trial.example]
    verdicts = [report_ablation(name, without, found, streets) for name, without in ABLATIONS.items()]
    report_by_index([each for each in verdicts[0] if passes_gates(each[0], fitted_defaults)])

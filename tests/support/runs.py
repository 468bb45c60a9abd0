"""Lines of a run, made without locating anything."""

from geotag.evaluation.runs import EvaluatedResult, Evaluation, Guess, Pin, Setup
from geotag.results import Candidate, Landmark, Location

DEGREES_A_METRE = 1 / 111_194.93
SETUP = Setup(index="the-index", references=56, method="fused", threshold=0.8, located_at_threshold=0.8)


def query(id, error_m, confidence, kind="indexed", label="Tower", references=(), **evaluation):
    lat, pin = 10 + error_m * DEGREES_A_METRE, Pin(radius_m=50, landmark=Landmark(label=label, score=1))
    evaluation = Evaluation(setup=SETUP, pin=pin, truth=(10, 20), kind=kind, **{"landmark": "tower"} | evaluation)
    evaluation.methods["fused"] = Guess(confidence=confidence, errors_m=[error_m, 5])
    candidates = [Candidate(lat=lat, lon=20, confidence=confidence, references=references)]
    evaluated = EvaluatedResult(
        id=str(id), status="unlocated", confidence=confidence, candidates=candidates, evaluation=evaluation
    )
    if confidence >= SETUP.threshold:
        evaluated.status, evaluated.landmark = "located", pin.landmark
        evaluated.location = Location(lat=lat, lon=20, radius_m=pin.radius_m)
    return evaluated

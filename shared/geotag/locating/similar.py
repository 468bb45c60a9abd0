"""MMLC's landmark retrieval: the indexed photos of what a photo shows, best first."""

from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from geotag.errors import SetupError
from geotag.geo import Area, to_degrees
from geotag.index.search import Hits, Query
from geotag.locating.retrieval import Searcher
from geotag.mmlc.labelling import BANDWIDTH_M
from geotag.mmlc.ranking import Consistency, rank
from geotag.options import SHORTLIST_LENGTH
from geotag.records import Features

_CANDIDATE_LANDMARKS = 3


class Similar(BaseModel):
    id: str
    score: float
    landmark: str | None
    lat: float
    lon: float
    tags: tuple[str, ...]


def find_similar(features: Features, searcher: Searcher, count: int, form: Consistency = "smoothed") -> list[Similar]:
    if not len(features.descriptor):
        raise SetupError("bad_setting", "MMLC needs global descriptors, which an index of the paper preset lacks")
    classifier, landmarks = searcher.models.transforms.classifier, searcher.models.landmarks
    queries = [Query(features.descriptor, max(SHORTLIST_LENGTH, count), searcher.version, viewer=searcher.viewer)]
    if classifier:
        scores = classifier.scores(features.descriptor, np.arange(len(classifier.knows)))
        for landmark in np.argsort(-scores)[:_CANDIDATE_LANDMARKS]:
            queries.append(replace(queries[0], area=Area(*to_degrees(landmarks.centres[landmark]), 2 * BANDWIDTH_M)))
    hits = Hits.best([searcher.shards.search(query) for query in queries], len(queries) * queries[0].limit)
    if not len(hits):
        return []
    landmark_of, details = (
        landmarks.of(hits.keys, hits.points, hits.accuracies_m),
        [hits.details(n) for n in range(len(hits))],
    )
    visual = (
        classifier.refine(hits.descriptors) @ classifier.refine(features.descriptor)
        if classifier
        else hits.similarities
    )
    class_scores = searcher.models.transforms.class_scores(features.descriptor, landmark_of)
    scores = rank(visual, [photo.tags for photo in details], class_scores, form)
    labels = landmarks.labels_for(searcher.viewer, details, landmark_of)

    def similar(row: int) -> Similar:
        photo, (lat, lon) = details[row], to_degrees(hits.points[row])
        return Similar(
            id=photo.id, score=round(scores[row], 4), landmark=labels[row], lat=lat, lon=lon, tags=photo.tags
        )

    return [similar(row) for row in np.argsort(-scores, kind="stable")[:count]]

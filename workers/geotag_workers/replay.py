"""Running a range of a topic again, against one version of an index. No group is joined, and no offset moves."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from geotag.errors import InputError
from geotag.evaluation.runs import EvaluatedResult, Evaluation, Evaluator, Truth
from geotag.parallel import map_in_order
from geotag.results import Result
from geotag_workers.intake.events import Refused, Upload, parse
from geotag_workers.intake.fetching import Fetcher
from geotag_workers.intake.schemas import field_map
from geotag_workers.settings import Settings
from geotag_workers.streaming.messages import Message
from geotag_workers.streaming.ranges import Spans, read_spans


def replay(
    settings: Settings, consumer: Any, spans: Spans, evaluator: Evaluator, truths: Mapping[str, Truth]
) -> Iterator[list[EvaluatedResult]]:
    """Each message's results, by partition and then by offset."""
    fetcher = Fetcher(settings)
    maps = {labeled: field_map(settings, labeled=labeled) for labeled in (False, True)}

    def answer(event: Upload | Refused) -> EvaluatedResult:
        labels = event.labels if isinstance(event, Upload) else None
        truth = truths.get(event.id) or (Truth(labels.position, None, labels.landmark) if labels else Truth())
        try:
            if isinstance(event, Refused):
                raise event.error
            with fetcher.fetch(event.uri) if event.uri else nullcontext(event.data or b"") as data:
                truth = replace(truth, user=truth.user or event.labels.user)
                return evaluator(event.id, data, truth, event.near, event.labels)
        except InputError as error:
            known = Evaluation(truth=truth.position and (truth.position.lat, truth.position.lon), kind=truth.kind)
            return EvaluatedResult(**dict(Result.failed(event.id, error)), evaluation=known)

    def answers(message: Message) -> list[EvaluatedResult]:
        labeled = message.topic != settings.uploaded_topic
        events = parse(message, labeled=labeled, fields=maps[labeled])
        return [answer(event) for event in events if isinstance(event, Upload | Refused)]

    return map_in_order(answers, read_spans(consumer, spans), settings.threads)

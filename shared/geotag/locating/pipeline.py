"""One photo's way from bytes to a result. Start reading at `Pipeline.run`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from geotag.geo import Area, Position
from geotag.locating.answering import agrees, answer
from geotag.locating.cascade import Attempt, Cascade
from geotag.locating.context import Context, Guess, fix_from_time, read_words, weigh
from geotag.locating.decision import Estimate, decide
from geotag.locating.gates import Gates
from geotag.locating.misplaced import without_misplaced
from geotag.locating.nearby import may_be_at_a_landmark
from geotag.locating.proof import PROOF_AREA, add_proof
from geotag.locating.retrieval import Tuning, retrieve
from geotag.locating.snapshots import Snapshot
from geotag.locating.timing import StageTimer
from geotag.locating.verification import verify
from geotag.locating.witnessing import add_testimony
from geotag.options import DEFAULT_THRESHOLD, Method
from geotag.photos.content import shows_a_scene
from geotag.photos.decoding import Decoder
from geotag.photos.labels import Authorship
from geotag.photos.precedence import known_metadata
from geotag.results import Result

if TYPE_CHECKING:
    from geotag.timeline.path import Fix
    from geotag.timeline.timeline import Timeline
    from geotag.words.reading import Reading

# With no index there is nothing to extract, and decoding only checks the photo and reads its position.
_MIN_AREA = 64 * 64


@dataclass(frozen=True)
class Request:
    id: str
    data: bytes
    path: Path | None = None
    """Of the photo's file, where it has one, for its sidecars."""
    near: Area | None = None
    position: Position | None = None
    """Known to the sender. It wins over the photo's own, which is how a correction arrives."""
    said: Authorship = field(default_factory=Authorship)
    """Its `user` decides whose private references may be seen. The rest wins over what the photo carries."""


@dataclass(frozen=True)
class Examination:
    """A result, with what lay behind it."""

    result: Result
    attempt: Attempt | None = None
    own_position: Position | None = None
    seconds: Mapping[str, float] = field(default_factory=dict)
    """By stage."""
    words: "Reading | None" = None
    pixels: Image.Image | None = None
    """As decoded, also where they were not searched."""


@dataclass(frozen=True)
class Pipeline:
    snapshot: Snapshot | None
    decoder: Decoder
    threshold: float
    method: Method
    tuning: Tuning
    uses_time: bool = True
    sources: "Callable[[], Timeline] | None" = None
    """The other photos and the tracks of a command. They are read only once a photo has a time and no position."""

    @property
    def area(self) -> int:
        """The pixels to decode."""
        return self.snapshot.extractor.area if self.snapshot else _MIN_AREA

    def run(self, request: Request) -> Examination:
        """Decode, time and words, then the pixels, then the answer. A bad photo raises InputError."""
        index, timed = self.snapshot, StageTimer()
        with timed("decode"):
            photo = self.decoder(request.data, self.area)
        metadata = known_metadata(photo.metadata, request.path, request.said.as_labels(request.position))
        known, is_searched = metadata.position, bool(index and index.state.photos)
        if index and is_searched and known:
            with timed("search"):
                is_searched = may_be_at_a_landmark(known, index, request.said.user)
        is_searched = is_searched and shows_a_scene(photo.pixels)

        fix = words = attempt = None
        if metadata.taken and self.uses_time and not known:
            with timed("time"):
                fix = fix_from_time(request.id, request.said.user, metadata, self.sources, index)
        if (metadata.tags or metadata.title) and (is_searched or not known):
            with timed("words"):
                words = read_words(metadata, index)
        if index and is_searched:
            attempt = self._match(index, photo.pixels, request, known, Context(words, fix), timed)
            if fix and self._vetoes(attempt.estimate, words, fix):
                fix = None

        result = answer(request.id, known, attempt.estimate if attempt else None, fix, self.threshold)
        if words and not result.location:
            with timed("words"):
                result.region = words.region()
        if index:
            result.index_version, result.degraded = index.state.version, bool(index.shards.missed)
        return Examination(result, attempt, known, timed.seconds, words, photo.pixels)

    def _match(
        self,
        index: Snapshot,
        photo: Image.Image,
        request: Request,
        known: Position | None,
        context: Context,
        timed: StageTimer,
    ) -> Attempt:
        """Features, search, verify, evidence, second witness, geometric proof."""
        preset, searcher = index.preset, index.searcher(self.tuning, request.said.user)
        gates, is_fused = self.tuning.gates.at(self.threshold), self.method == "fused"
        witness = index.extractor.witness if self.tuning.witness and is_fused else None
        gates = gates if self.tuning.glance and is_fused else replace(gates, glances=())
        cascade = Cascade(index.extractor, self.threshold, gates, may_turn=not known)
        area = request.near or (context.fix.reach if context.fix else None)
        for pixels, extract in cascade.passes(photo):
            with timed("features"):
                features = extract(pixels)
            with timed("search"):
                shortlist = without_misplaced(replace(retrieve(features, searcher, area), near=request.near))
            with timed("verify"):
                verification = verify(shortlist, preset.rows_to_verify(shortlist))
                places = preset.place_evidence(verification)
                odds = context.odds(shortlist, places)
                guess = weigh(verification, places, self.method, odds)
            if places and witness and _may_get_pin(guess, known, gates):
                glances_first = gates.is_worth_a_glance(guess.alone.confidence)
                for look in (witness.glance, witness) if glances_first else (witness,):
                    with timed("witness"):
                        places = add_testimony(places, verification, look(pixels), index.from_rendition)
                        guess = weigh(verification, places, self.method, odds)
                    if all(each.confidence >= gates.sure for each in guess):
                        break
                if any(gates.needs_proof(each.confidence) for each in guess):
                    with timed("proof"):
                        detailed = self.decoder(request.data, PROOF_AREA).pixels.rotate(cascade.turn, expand=True)
                        places = add_proof(places, guess.in_context.best, shortlist, detailed, index.store)
                        guess = weigh(verification, places, self.method, odds)
            cascade.record(Attempt(pixels, guess.in_context))
        return cascade.answer

    def _vetoes(self, estimate: Estimate, words: "Reading | None", fix: "Fix") -> bool:
        """Whether the pixels are sure of another place, when time has no say."""
        verification, places = estimate.verification, estimate.places
        alone = decide(verification, places, self.method, Context(words).odds(verification.shortlist, places))
        return alone.confidence >= DEFAULT_THRESHOLD and not agrees(alone.candidates[0], fix.position)


def _may_get_pin(guess: Guess, known: Position | None, gates: Gates) -> bool:
    """A known position gets no pin, but the landmark of a guess that agrees with it."""
    is_glance = guess.alone.verification.shortlist.features.is_glance
    if is_glance or (known and not agrees(guess.in_context.candidates[0], known)):
        return False
    return max(each.confidence for each in guess) >= gates.witness

"""What a preset decides: its extractor, records, search, evidence, default calibration and priors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from PIL import Image

from geotag.arrays import Array
from geotag.dvem.scoring import Parameters
from geotag.dvem.verification import Matcher
from geotag.features.witness import Witness
from geotag.index.layouts import RecordLayout
from geotag.index.search import Query
from geotag.index.store import Store
from geotag.locating.places import Places
from geotag.locating.retrieval import Shortlist
from geotag.locating.verification import Verification
from geotag.models.calibration import Calibration
from geotag.models.fitting import SpotExample
from geotag.models.logit import Example
from geotag.options import Device
from geotag.records import FeatureModel, Features

ReadPhoto = Callable[[], bytes]


class AnyExtractor(Protocol):
    model: FeatureModel
    area: int
    """The pixels that it can make use of."""

    def extract(self, pixels: Image.Image) -> Features: ...

    @property
    def glances(self) -> Sequence[Callable[[Image.Image], Features]]:
        """They give a rougher descriptor for less work. The cheapest comes first."""

    @property
    def witness(self) -> Witness | None: ...


@dataclass(frozen=True)
class ExtractorOptions:
    model: str | None = None
    """Where the backbone's weights are to be had, if not where the index or the preset says."""
    witness_model: str | None = None
    """Likewise for the second witness."""
    device: Device = "auto"
    patches: int | None = None
    threads: int = 1


class Preset(ABC):
    layout: ClassVar[type[RecordLayout]]
    dvem_parameters: ClassVar[Parameters]
    default_calibration: ClassVar[Calibration]
    """It stands until an index can calibrate itself."""
    has_witness: ClassVar[bool]
    max_trial_photos: ClassVar[int]
    """How many references a training locates, which bounds its time."""
    stores_query_features: ClassVar[bool]
    """Whether a reference's record can serve as a query. If not, trials extract from its rendition."""

    @abstractmethod
    def new_extractor(self, store: Store, photos: Sequence[ReadPhoto], options: ExtractorOptions) -> AnyExtractor:
        """For an index of these photos."""

    @abstractmethod
    def load_extractor(self, store: Store, model: FeatureModel, options: ExtractorOptions) -> AnyExtractor:
        """The one that an index was made with."""

    @abstractmethod
    def extractor_files(self, model: FeatureModel) -> list[str]:
        """What the extractor keeps in the store."""

    @abstractmethod
    def query(self, features: Features, limit: int, version: int) -> Query: ...

    @abstractmethod
    def matcher(self, query: Features) -> Matcher: ...

    @abstractmethod
    def rows_to_verify(self, shortlist: Shortlist) -> Array: ...

    @abstractmethod
    def place_evidence(self, verification: Verification) -> Places | None:
        """None where nothing matches."""

    @abstractmethod
    def turn_to_upright(self, verification: Verification) -> int:
        """Degrees anticlockwise that the query may need, or 0."""

    @abstractmethod
    def calibrate(self, places: Sequence[Example], spots: Sequence[SpotExample]) -> Calibration:
        """For an index, from the default and the index's own trials."""

    @abstractmethod
    def marker_radius(self, pixels_an_element: float) -> float:
        """Of a matched element in the picture of the evidence."""

"""The library's options, from the settings."""

from typing import TYPE_CHECKING

from geotag.locating.presets.base import ExtractorOptions
from geotag_workers.settings import Settings

if TYPE_CHECKING:
    from geotag.training.run import TrainingOptions


def extractor_options(settings: Settings) -> ExtractorOptions:
    return ExtractorOptions(settings.model, settings.witness_model, settings.device, threads=settings.threads)


def training_options(settings: Settings) -> "TrainingOptions":
    from geotag.training.run import TrainingOptions  # its libraries would slow a cold `locate`

    return TrainingOptions(
        settings.landmark_users, settings.mmlc_text, settings.word_model, settings.mmlc_refinement, settings.mmlc_grid
    )

"""The library's options, from the settings."""

from geotag.locating.presets.base import ExtractorOptions
from geotag.training.options import TrainingOptions
from geotag_workers.settings import Settings


def extractor_options(settings: Settings) -> ExtractorOptions:
    return ExtractorOptions(settings.model, settings.witness_model, settings.device, threads=settings.threads)


def training_options(settings: Settings) -> TrainingOptions:
    return TrainingOptions(
        settings.landmark_users, settings.mmlc_text, settings.word_model, settings.mmlc_refinement, settings.mmlc_grid
    )

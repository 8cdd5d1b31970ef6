"""The float models of a design, and how far the firmware may be from them."""

from pathlib import Path

import numpy as np

from pulsegate.designs import Design

from ..config import Config
from ..layers import Stack, load_stack
from ..reference import Tagger
from ..settings import FLOAT_FILTERS, Settings, check_inputs

# Beyond this many thresholds a record is plainly bad, and fixed point is free to saturate.
PLAINLY_BAD = 10.0


class FloatTagger:
    """The float models, with the firmware's rule for flat and clipped records."""

    def __init__(self, design: Design[Config]) -> None:
        self.settings = Settings.of(design)
        paper = self.settings.kind == "paper"
        self.autoencoder = self._stack(design.float_model)
        self.filters = None if paper else self._stack(design.trained_file(FLOAT_FILTERS))

    def scores(self, codes: np.ndarray) -> np.ndarray:
        digitizer = self.settings.digitizer
        scores = Tagger(self.autoencoder, self.filters).scores(digitizer.pulses(codes))
        return np.where(digitizer.scorable(codes), scores, self.settings.highest_score)

    def _stack(self, model_file: Path) -> Stack:
        stack = load_stack(model_file)
        check_inputs(model_file, len(stack.layers[0].kernel), self.settings.record_samples)
        return stack


def score_errors(floating: np.ndarray, fixed: np.ndarray, settings: Settings) -> np.ndarray:
    """Each score's error, over the larger of its float value and the threshold."""
    scale = max(settings.threshold, settings.trained_threshold)
    ceiling = min(PLAINLY_BAD * scale, settings.highest_score)
    floating, fixed = np.minimum(floating, ceiling), np.minimum(fixed, ceiling)
    return np.abs(fixed - floating) / np.maximum(floating, scale)

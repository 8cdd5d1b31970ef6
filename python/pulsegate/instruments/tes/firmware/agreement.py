"""The float model of a design, and how far the firmware may be from it."""

from pathlib import Path

import numpy as np

from pulsegate.designs import Design

from ..config import Config
from ..dense.formats import FLOAT_FILTERS, check_inputs
from ..dense.layers import Stack
from ..dense.loading import load_stack
from ..dense.reference import Tagger
from ..grades import WHOLE
from ..kept import PLAINLY_BAD
from ..reference import Measurement, held_size, judge, measure_records, place_of
from ..settings import Settings
from ..weight_files import read_weights

_PLACE_STEP = 2.0**-15


class FloatTagger:
    """The float model, with the firmware's rules for flagged records."""

    def __init__(self, design: Design[Config]) -> None:
        self.settings = Settings.of(design)
        if self.settings.dense:
            paper = self.settings.kind == "paper"
            self.autoencoder = self._stack(design.float_model)
            self.filters = None if paper else self._stack(design.trained_file(FLOAT_FILTERS))
        else:
            self.weights, self.layout = read_weights(design), self.settings.layout

    def measure(self, codes: np.ndarray) -> Measurement:
        means = self.settings.digitizer.pulses(self.layout.means(codes))
        return measure_records(self.weights, means, self.layout)

    def scores(self, codes: np.ndarray, firmware: np.ndarray | None = None) -> np.ndarray:
        """A record within rounding of a segment's end may fall on either side.

        Given the `firmware`'s scores, it takes the side that the firmware took.
        """
        digitizer, highest = self.settings.digitizer, self.settings.highest_score
        if self.settings.dense:
            scores = Tagger(self.autoencoder, self.filters).scores(digitizer.pulses(codes))
            return np.where(digitizer.scorable(codes), scores, highest)
        measured = self.measure(codes)
        places = [measured.place]
        if firmware is not None:
            size, middle = held_size(measured.measures[:, 0]), self.weights.middle_size
            places += [place_of(size + sign, middle) + sign * _PLACE_STEP for sign in (-1, 1)]
        verdicts = (judge(self.weights, measured, self.layout, place) for place in places)
        whole = measured.grade == WHOLE  # any other is crowded unless its shape is known
        each = np.array([np.where(whole | own.judged, own.score, highest) for own in verdicts])
        nearest = 0 if firmware is None else np.abs(each - firmware).argmin(0)
        return np.where(digitizer.scorable(codes), each[nearest, np.arange(len(codes))], highest)

    def _stack(self, model_file: Path) -> Stack:
        stack = load_stack(model_file)
        check_inputs(model_file, len(stack.layers[0].kernel), self.settings.record_samples)
        return stack


def score_errors(floating: np.ndarray, fixed: np.ndarray, settings: Settings) -> np.ndarray:
    """Each score's error, over the larger of its float value and the threshold."""
    scale = max(settings.threshold, settings.learned.threshold)
    ceiling = min(PLAINLY_BAD * scale, settings.highest_score)
    floating, fixed = np.minimum(floating, ceiling), np.minimum(fixed, ceiling)
    return np.abs(fixed - floating) / np.maximum(floating, scale)

"""The constants that fit the tracker and the analyser to a detector, from signals/tuning.py."""

from dataclasses import dataclass

import numpy as np

MOST_LANES = 8  # samples in a beat, on an FPGA
STRETCH_FRACTION = 13  # these are fractional bits, as in hls/gamma
NOISE_FRACTION = 3
WEIGHT_FRACTION = 6
VARIANCE_FRACTION = 5
TAIL_FRACTION = 8
PER_NOISE_FRACTION = 12


@dataclass(frozen=True)
class Tracking:
    """The members of `C` in baseline_tracker.hpp and baseline_loop.hpp."""

    pole: int
    y_threshold: int
    z_threshold: int
    slope_shift: int
    noise: int
    y_per_noise: int
    z_per_noise: int
    block_shift: int
    least_stride: int
    baseline_fraction: int
    tail_level: int
    evidence_shift: int
    offset_slack: int
    load_shift: int
    stretch_slack: int
    guard: int
    finds_stuck: int = 0
    finds_inverted: int = 0


@dataclass(frozen=True)
class Analysis:
    """The members of `C` in analyser.hpp."""

    before: int
    rise: int
    after: int
    last_tail: int
    earlier_tail: int
    response_bins: int
    response_period: int
    debt_shift: int
    burst_shift: int

    @property
    def window(self) -> int:
        return self.rise + self.after

    @property
    def tick(self) -> int:
        """The samples for which a weight holds: whole beats, and at least a window."""
        return max(MOST_LANES, 1 << (self.window - 1).bit_length())


@dataclass(frozen=True)
class Tuning:
    tracking: Tracking
    analysis: Analysis
    gain: int  # bins for each code of the analyser's sum, times 2^24
    first_bin: int  # below this the analyser misses pulses, and the spectrum is the network's
    pairing: np.ndarray  # for each bin, the samples in which such a pulse joins another unnoticed
    triples: float  # how much likelier three pulses share a window than `pairing` alone says
    spread: float  # of the analyser's energies that the pulses' shapes cause, as a share
    least_live_shift: int  # a frame is overloaded if under 2^-this of its samples are live
    noise_codes: float  # the design's rms noise, for which `tracking.noise` stands
    steady_training: bool = False  # the network has seen no beam, and hardly more noise

"""What a design with filters must compute, in NumPy.

Events are exact, on integers, while the gain is not held. The network's inputs and the spectrum are
in floating point, and the firmware approximates them.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass

import numpy as np

from pulsegate.firmware.dsp import reference as dsp

from . import filter_settings as fixed
from .config import Config
from .reference import LOG2_TYPICAL_SAMPLES, LOG_SCALE, is_clipped, scale_matrix

# The counters whose ratios the network reads. None stands for a frame of typical length.
RATIOS = (
    ("piled_segments", "idle_samples"),
    ("samples", None),
    ("piled_segments", "live_samples"),
    ("idle_samples", "live_samples"),
    ("counted", "piled_segments"),
    ("live_samples", "samples"),
)
TRAILING_PARTS = 16  # the pairs are averaged over one of so many parts of the spectrum
LOST_SHARE = 1 / 8  # the most by which the network changes the pulses that a weight makes up for


@dataclass(frozen=True)
class Events:
    """A row for each segment, in order."""

    time: np.ndarray  # of its start, in samples since reset
    position: np.ndarray  # its channel, times 2^POSITION_FRACTION
    reasons: np.ndarray  # a bit for each of REASONS; 0 if it is in the spectrum

    @property
    def channel(self) -> np.ndarray:
        """With its fraction: channel k runs from k to k + 1."""
        return (self.position + 0.5) / 2**fixed.POSITION_FRACTION


@dataclass(frozen=True)
class Sums:
    """What a frame's tallies leave in each channel or row, in counts."""

    weights: np.ndarray
    squares: np.ndarray
    pairs: np.ndarray  # less the triples
    pair_sizes: np.ndarray  # the pairs without their sign, which the network scales
    variance: np.ndarray

    @classmethod
    def of(
        cls, weights: np.ndarray, squares: np.ndarray, pairs: np.ndarray, pair_noise: float
    ) -> "Sums":
        return cls(weights, squares, pairs, np.abs(pairs), squares + pair_noise * np.abs(pairs))

    def in_rows(self, rows: int) -> "Sums":
        return Sums(*(part.reshape(rows, -1).sum(axis=1) for part in astuple(self)))

    def counts(self, row_factors: np.ndarray | None = None, factor: float = 0.0) -> np.ndarray:
        """The classical spectrum or, given the network's two outputs, the corrected one."""
        classical = self.weights - self.pairs
        if row_factors is None:
            return classical
        rows = np.repeat(np.clip(row_factors, -1, 1), len(classical) // len(row_factors))
        lost = LOST_SHARE * np.clip(factor, -1, 1) * (self.squares - self.weights)
        return classical + lost + trailing_mean(rows * self.pair_sizes)


def trailing_mean(counts: np.ndarray) -> np.ndarray:
    """Along the last axis, a running mean over about one of TRAILING_PARTS below each bin."""
    from scipy.signal import lfilter

    share = TRAILING_PARTS / counts.shape[-1]
    return np.asarray(lfilter([0, share], [1, share - 1], counts))


def events(codes: np.ndarray, config: Config) -> Events:
    """Every segment of a stream that starts at a reset."""
    keys, designed, sign = fixed.finder_constants(config), fixed.settings(config), config.adc.sign
    x, zero = sign * codes.astype(np.int64), sign * designed.baseline
    current = dsp.pole_zero(x, designed.leak, zero)
    coarse = current >> dsp.CURRENT_FRACTION - fixed.TRIGGER_FRACTION
    fast = dsp.trapezoid(coarse, keys["trigger_samples"], 0)

    clipped = dsp.stretch(is_clipped(codes, config.adc), keys["recovery_samples"])
    falling = (fast < -keys["reset_drop"]) & (keys["reset_drop"] > 0)
    lead, overlap = keys["lead_samples"], keys["overlap"]
    settling_blocks = (2 * keys["trigger_samples"] + lead + overlap) // dsp.BLOCK_SAMPLES + 1
    falling[: settling_blocks * dsp.BLOCK_SAMPLES] = True
    reset = dsp.stretch(falling, keys["recovery_samples"])
    trigger = {name: keys[name] for name in ("hold", "follow_shift", "first")}
    margin = dsp.delay(x - zero, keys["trigger_samples"]).clip(0) * keys["tail_margin"] >> 4
    busy = dsp.discriminator(fast, designed.threshold, **trigger, margin=margin) | clipped | reset
    busy |= dsp.stretch(busy & ~dsp.delay(busy, 1), keys["shortest_samples"] - 1)

    late = dsp.delay(current, lead)
    restored = dsp.baseline_restorer(late, busy, keys["baseline_shift"], keys["leakage"])
    if keys["most_trim"]:
        names = ("baseline_shift", "shift", "dead_zone", "most_trim")
        tracker = {name: keys[name] for name in names}
        restored = dsp.decay_tracker(restored, dsp.delay(x - zero, lead), busy, **tracker)
    found = dsp.gap_filter(restored, busy, keys["longest"], overlap)

    def within(flags: np.ndarray) -> np.ndarray:
        running = np.append(0, np.cumsum(flags))
        return running[found.stop] > running[found.start]

    reasons = (
        within(clipped),
        within(reset),
        x[found.start - 1] > sign * keys["ceiling"],
        found.start - np.roll(found.stop, 1) < keys["gap_samples"],
        found.after < overlap + keys["gap_samples"],
        found.stop - found.start > keys["single_samples"],
    )
    excess = dsp.HEIGHT_FRACTION + fixed.GAIN_FRACTION - fixed.POSITION_FRACTION
    position = (found.height * designed.gain >> excess).clip(0, 2**fixed.POSITION_BITS - 1)
    bits = np.sum([reason << bit for bit, reason in enumerate(reasons)], axis=0)
    return Events(found.start[1:], position[1:], bits[1:])  # the first is the filters' settling


def first_difference(expected: Events, got: Events) -> str | None:
    """Where the firmware's events first depart from the reference's."""
    for name in ("time", "reasons", "position"):
        want, have = getattr(expected, name), getattr(got, name)
        shared = min(len(want), len(have))
        for row in np.flatnonzero(want[:shared] != have[:shared])[:1]:
            return f"the {name} of event {row} is {have[row]}, not {want[row]}"
    if len(got.time) != len(expected.time):
        return f"there are {len(got.time)} events, not {len(expected.time)}"
    return None


def network_inputs(matrix: np.ndarray, counters: Mapping[str, int]) -> list[np.ndarray]:
    """In the model's order: the matrix of piled-up segments, then the counters."""
    logs = [
        np.log2(1 + counters[above])
        - (np.log2(1 + counters[below]) if below else LOG2_TYPICAL_SAMPLES)
        for above, below in RATIOS
    ]
    return [scale_matrix(matrix), LOG_SCALE * np.array(logs, np.float32)]

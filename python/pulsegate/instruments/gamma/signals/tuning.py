"""Fitting the tracker and the analyser to a detector's noise and pulses, with no training."""

import math
from dataclasses import replace

import numpy as np

from pulsegate.designs import Design

from ..config import GAIN_FRACTION, POLE_ZERO_FRACTION, SPECTRUM_BINS, Config
from ..settings import (
    NOISE_FRACTION,
    PER_NOISE_FRACTION,
    STRETCH_FRACTION,
    TAIL_FRACTION,
    Analysis,
    Tracking,
    Tuning,
)
from .detector import Detector, detector_of

_Y_SIGMAS, _Z_SIGMAS = 4.2, 4.5  # the thresholds, over the noise
_NOISE_SLACK = 1.3  # the thresholds stay as they are until the noise has grown by this
# For formula and for measured pulses. Those are no pure exponentials, so the tracker's own error is
# larger, and their sum peaks are known less well, so more of them must be alone.
_STRETCH_SLACK, _MOST_LIVE_SHIFT = (0.012, 0.04), (8, 3)
_RESTLESS_CODES = 0.9  # with this noise from sample to sample, a block of equal codes is a fault
_TRIAL_SHAPES, _MODES = 256, 2
_TRIAL_BINS = np.geomspace(1, SPECTRUM_BINS, 21)


def tuning_of(design: Design[Config]) -> Tuning:
    """For the detector that the weights were trained on, whatever `signal` now says."""
    trained = replace(design, config=design.trained_config or design.config)
    tuning = tune(trained.config, detector_of(trained))
    return replace(tuning, steady_training=design.learned.get("steady_training", False))


def tune(config: Config, detector: Detector) -> Tuning:
    signal = config.signal
    pole = config.views[-1].pole_zero if detector.measured else math.exp(-1 / signal.decay_samples)
    unit, once = config.adc.codes_per_unit, np.array([1, -pole])
    shapes, ragged = _trial_shapes(detector)

    def noise(taps: np.ndarray) -> float:
        """The rms, in codes, of the detector's noise and the ADC's rounding after a filter."""
        size = 1 << 13
        colour = np.fft.rfft([1, *(-a for a in detector.noise_filter)], size)
        power = np.abs(detector.noise * unit / colour) ** 2 + 1 / 12
        return math.sqrt(np.mean(np.abs(np.fft.rfft(taps, size)) ** 2 * power))

    def tracking_for(window: int, span: int) -> Tracking:
        filters = once, np.convolve(once, once)
        rough = (np.sqrt(np.mean(np.convolve(unit * ragged, taps) ** 2)) for taps in filters)
        noises = [noise(taps) for taps in filters]
        spreads = [math.hypot(*pair) for pair in zip(noises, rough, strict=True)]
        return _tracking(pole, noises, spreads, _STRETCH_SLACK[detector.measured], window, span)

    pulses = _TrialPulses(unit * shapes, tracking_for(0, 0))
    rise, before, after = pulses.window()
    window = rise + after
    tracking = tracking_for(before + window, pulses.span())
    restless = noise(np.array([1, -1])) > _RESTLESS_CODES
    tracking = replace(
        tracking, finds_stuck=int(restless), finds_inverted=int(not pulses.undershoot)
    )

    def blur(tail: tuple[float, float], bins: float) -> float:
        """The rms error, in bins, for pulses of this size."""
        taps = _energy_taps(window, *tail)
        sums = pulses.sums(taps)
        return math.hypot(noise(np.convolve(taps, once)), bins * sums.std()) / abs(sums.mean())

    # The tail after the window is a^2 / (1 - a) times its last sample but one, and either of the
    # last two can tell it. Telling it cancels the spread of the decay times, and adds noise.
    whole = pole**2 / (1 - pole)
    tails = [(share * whole / (pole or 1), (1 - share) * whole) for share in np.linspace(0, 1, 9)]
    tail = min([(0.0, 0.0), *tails], key=lambda tail: blur(tail, SPECTRUM_BINS / 2))
    sums = pulses.sums(_energy_taps(window, *tail))
    gain = 1 / sums.mean()
    analysis = Analysis(
        before,
        rise,
        after,
        last_tail=round(tail[0] * 2**TAIL_FRACTION),
        earlier_tail=round(tail[1] * 2**TAIL_FRACTION),
        response_bins=32 if blur(tail, 0) < 2 else 64,
        response_period=1 << _shift_for(3 * window),
        debt_shift=_shift_for(12 * window),
        burst_shift=tracking.block_shift - 1,
    )
    pairing = 0.5 + pulses.offsets_unnoticed(rise, after)
    # One and a half times the highest rate, at which a pulse needs this many samples to itself.
    log_live = 1.5 * config.training.highest_rate * (before + window + pulses.span() - 1)
    return Tuning(
        tracking,
        analysis,
        gain=int(np.clip(round(gain * 2**GAIN_FRACTION), 1, 2**GAIN_FRACTION - 1)),
        first_bin=min(round(pulses.least_found() + 2 * blur(tail, 0)), SPECTRUM_BINS // 4),
        pairing=np.interp(np.arange(SPECTRUM_BINS), _TRIAL_BINS, pairing),
        # Of the pulses in a window's first sample, any may be the one that opens it.
        triples=1 / (12 * float(np.median(pairing)) ** 2),
        # The peak-shape corrector's formula holds only for a spread that is small beside the noise.
        spread=min(float(abs(gain) * sums.std()), 0.7 * blur(tail, 0) / SPECTRUM_BINS),
        least_live_shift=int(
            np.clip(math.ceil(log_live / math.log(2)), 3, _MOST_LIVE_SHIFT[detector.measured])
        ),
        noise_codes=noise(np.ones(1)),
    )


def _trial_shapes(detector: Detector) -> tuple[np.ndarray, np.ndarray]:
    """Smooth shapes of area 1, and what smoothing took off the measured pulses, end to end."""
    # Of measured pulses, the larger show the shape with the least noise.
    first = len(detector.shapes) // 2 if detector.measured else 0
    chosen = slice(first, None, math.ceil((len(detector.shapes) - first) / _TRIAL_SHAPES))
    shapes = detector.shapes[chosen]
    if detector.areas is None:
        return shapes, np.zeros(1)
    left, sizes, right = np.linalg.svd(shapes, full_matrices=False)
    smooth = left[:, :_MODES] * sizes[:_MODES] @ right[:_MODES]
    return smooth, ((shapes - smooth) * detector.areas[chosen, None]).ravel()


def _tracking(
    pole: float, noises: list[float], spreads: list[float], slack: float, window: int, span: int
) -> Tracking:
    """`noises` are those of y and z between pulses, and `spreads` those on a pulse's tail."""
    y_noise, z_noise = noises
    y_threshold = math.ceil(max(_Y_SIGMAS * spreads[0], 3))
    z_threshold = math.ceil(max(_Z_SIGMAS * spreads[1], 5))
    # The median of a normal's negative side; whole codes leave out the half code next to zero.
    noise = max(round((0.674 * z_noise + 0.3) * 2**NOISE_FRACTION), 2**NOISE_FRACTION)
    per_noise = 2**PER_NOISE_FRACTION / (_NOISE_SLACK * noise)
    block_shift = max(_shift_for(20 * window), 7)
    # A baseline that is off by this much puts y at its threshold.
    visible = y_threshold / (1 - pole)
    votes_per_code = 0.8 * 2**block_shift * (1 - pole) / max(y_noise, 1)
    tail_level = min(round(4 * visible), 1 << 16)
    return Tracking(
        pole=min(round(pole * 2**POLE_ZERO_FRACTION), 2**POLE_ZERO_FRACTION - 1),
        y_threshold=y_threshold,
        z_threshold=z_threshold,
        slope_shift=round(-math.log2((1 - pole) / 8)),  # decay times an eighth off are still calm
        noise=noise,
        y_per_noise=round(y_threshold * per_noise),
        z_per_noise=round(z_threshold * per_noise),
        block_shift=block_shift,
        least_stride=min(math.ceil(visible / 2), 1 << 12),
        baseline_fraction=max(round(math.log2(4 * votes_per_code)), 1),
        tail_level=tail_level,
        evidence_shift=_shift_for(tail_level) + block_shift - 1,
        offset_slack=math.ceil(y_noise / 2),
        load_shift=block_shift + 11,  # the slack grows by about a 400th of the mean signal
        stretch_slack=round(slack * 2**STRETCH_FRACTION),
        guard=span if span > 3 else 0,
    )


class _TrialPulses:
    """What the tracker makes of lone pulses of each of `_TRIAL_BINS`, with no noise."""

    def __init__(self, shapes: np.ndarray, tracking: Tracking) -> None:
        def cancelled(x: np.ndarray) -> np.ndarray:
            return x - tracking.pole / 2**POLE_ZERO_FRACTION * np.roll(x, 1, axis=-1)

        self.length = shapes.shape[1]
        x = np.pad(shapes, ((0, 0), (2, 2 * self.length + 4))).astype(np.float32)
        y = cancelled(x)
        z, raised = cancelled(y), y - np.roll(x, 1, axis=-1).clip(0) / 2**tracking.slope_shift
        depth = -(2 * (y - raised) + y).min() * SPECTRUM_BINS
        self.undershoot = depth > 3 * tracking.y_threshold  # it could pass for an inverted pulse
        found, calm = [], []
        for size in _TRIAL_BINS:
            y_threshold, z_threshold = tracking.y_threshold / size, tracking.z_threshold / size
            hit = np.where(z > z_threshold, y, raised) > y_threshold
            recent = np.roll(hit, 1, axis=1) | np.roll(hit, 2, axis=1)
            # From two samples before each pulse's first hit.
            times = hit.argmax(axis=1).clip(2)[:, None] + np.arange(-2, 2 * self.length + 2)
            quiet = ~hit & ~(recent & (z < -z_threshold))
            found.append(hit.any(axis=1))
            calm.append(np.take_along_axis(quiet, times[:, 2:], axis=1))
        self.found, self.calm = np.array(found), np.array(calm)  # bins x shapes (x samples)
        self.y = np.take_along_axis(y, times, axis=1)  # aligned as the largest pulses are

    def window(self) -> tuple[int, int, int]:
        """The shortest rise that loses hardly a pulse, and the calm samples before and after."""
        after = max(2, self.span() // 4)
        kept = self._calm_from(after)[:, :, 1 : self.length + 1].mean(axis=1).min(axis=0)
        rise = 1 + int(np.argmax(kept >= kept.max() - 0.005))
        return rise, max(1, after // 2), after

    def span(self) -> int:
        """The samples that a large pulse disturbs."""
        return max(1, int(np.median(self.calm[-3].argmax(axis=1))))

    def least_found(self) -> float:
        share = np.maximum.accumulate(self.found.mean(axis=1)) + 1e-9 * np.arange(len(_TRIAL_BINS))
        return float(np.interp(0.95, share, _TRIAL_BINS))

    def offsets_unnoticed(self, rise: int, after: int) -> np.ndarray:
        """How many samples into another's window a pulse of each size can start and still pass."""
        passes = self._calm_from(after)[:, :, 1:rise].sum(axis=2)
        return (passes * self.found).sum(axis=1) / self.found.sum(axis=1).clip(1)

    def sums(self, taps: np.ndarray) -> np.ndarray:
        return self.y[:, : len(taps)] @ taps[::-1]

    def _calm_from(self, samples: int) -> np.ndarray:
        disturbed = np.cumsum(~self.calm, axis=2, dtype=np.int16)
        disturbed = np.pad(disturbed, ((0, 0), (0, 0), (1, 0)))
        return disturbed[:, :, samples:] == disturbed[:, :, :-samples]


def _energy_taps(window: int, last: float, earlier: float) -> np.ndarray:
    """The analyser's filter on y, from the window's last sample back to two before its first."""
    taps = np.r_[np.ones(window), -last, -earlier]
    taps[:2] += last, earlier
    return taps


def _shift_for(least: float) -> int:
    return math.ceil(math.log2(max(least, 1)))

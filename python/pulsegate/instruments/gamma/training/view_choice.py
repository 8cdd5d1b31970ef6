"""The views, and a simulated detector, for pulses that rise within a sample as the paper's do."""

from dataclasses import dataclass

import numpy as np

from pulsegate.errors import PulsegateError

from .. import reference
from ..config import GAIN_FRACTION, MAX_DURATION, SPECTRUM_BINS, Adc, Config, View
from ..signals.detector import Detector
from ..signals.simulator import pile_up
from ..signals.survey import find_pulses
from .lines import LineError, Wishes, calibration_keys, fit_lines
from .pulses import MOST_PULSES, Measured, measure
from .traces import Traces

DICTIONARY_SHAPES = 512
HEADROOM = 1.15  # full scale, over the largest pulses
HIGHEST_DUTY = 4.0  # rate times pulse length, trained up to
TRIAL_PULSES = 200


def with_views(config: Config, data: Traces, wishes: Wishes) -> tuple[Config, Detector, int, str]:
    """The config and the detector, the number of pulses measured, and what was found, in words."""
    if wishes.channels not in (None, SPECTRUM_BINS) or wishes.hold_kev or wishes.full_scale_kev:
        raise LineError(
            "these pulses get a design with views, which has 1024 channels and cannot take --hold "
            "or --full-scale; --front-end filters insists on the other kind"
        )
    limits = data.limits
    measured = measure(find_pulses(data, (limits.lowest, limits.highest), MOST_PULSES))
    full_scale = HEADROOM * np.quantile(measured.areas, 0.995)
    unit = max(float(full_scale) / SPECTRUM_BINS, 1.01)  # a gain register holds less than 1
    adc = Adc(
        bits=limits.bits,
        signed=limits.signed,
        baseline=round(measured.baseline),
        polarity="positive" if measured.sign > 0 else "negative",
        codes_per_unit=unit,
    )
    chosen = np.argsort(measured.areas[:DICTIONARY_SHAPES])
    detector = Detector(
        shapes=measured.pulses[chosen] / measured.areas[chosen, None],
        noise=measured.noise / unit,
        noise_filter=measured.noise_filter,
        offset=measured.sign * (measured.baseline - adc.baseline) / unit,
        areas=measured.areas[chosen] / unit,
    )
    scale = fit_lines(measured.areas, wishes.lines_kev) if wishes.lines_kev else None
    # A view rounds a pulse to the nearest bin, so bin 0 starts half a bin below zero.
    config = config.model_copy(update={"adc": adc, **calibration_keys(scale, unit, -unit / 2)})
    highest = min(HIGHEST_DUTY / measured.lobe_samples, 0.3)
    training = {"highest_rate": highest, "lowest_rate": highest / 300}
    changes = {
        "views": _choose_views(config, detector, measured),
        "training": config.training.model_copy(update=training),
    }
    findings = (
        f"{len(measured.pulses)} {adc.polarity} pulses of {detector.shapes.shape[1]} samples, on "
        f"a baseline of {adc.baseline} codes" + (f". It puts {scale.describe()}" if scale else "")
    )
    return config.model_copy(update=changes), detector, len(measured.pulses), findings


@dataclass(frozen=True)
class _Trial:
    """A view's settings, and what they make of lone pulses."""

    view: View
    durations: np.ndarray
    error_bins: float  # nine pulses in ten get their energy to within this


def _choose_views(config: Config, detector: Detector, measured: Measured) -> tuple[View, ...]:
    """The raw signal, the shortest segments, and the shortest that keep the energy."""
    none = np.zeros(0, np.int32)
    noise = pile_up(config, detector, none, none, 1 << 17, np.random.default_rng(0))
    length = measured.lobe_samples
    # The larger pulses show the shape with the least noise.
    template = detector.shapes[len(detector.shapes) // 2 :].mean(axis=0)[:length]
    tail = template[template.argmax() :]
    tail = tail[(tail < 0.7 * tail[0]) | (length < 40)]
    decay = float(np.clip(tail[1:] @ tail[:-1] / (tail[:-1] @ tail[:-1] or 1), 0, 0.999))
    # The dictionary's pulses end here, and real ones go on: no segment may depend on that part.
    cut_off = template[-1] * SPECTRUM_BINS * config.adc.codes_per_unit

    def trial(pole_zero: float, sigmas: float, hold: int, twice: bool = False) -> _Trial | None:
        hold = min(hold, 255)
        view = View(name="trial", pole_zero=pole_zero, cancel_twice=twice, hold_samples=hold)
        y = reference.shape(noise, config.adc, view)
        threshold = int(np.ceil(max(1, y.mean() + sigmas * y.std(), (1 - pole_zero) * cut_off)))
        return _try(config.adc, view.model_copy(update={"threshold": threshold}), measured, y.std())

    raw = trial(0, 3, max(1, length // 32))
    if raw is None:
        raise PulsegateError("the pulses are too small, in codes, to fill 1024 bins")
    holds = sorted({max(1, length // part) for part in (32, 16, 8, 4)})
    options = [trial(a, 4.5, hold) for a in (0, decay**2, decay) for hold in holds]
    trials = [option for option in options if option] or [raw]
    allowed = max(10, 1.25 * min(option.error_bins for option in trials))
    fast = min((t for t in trials if t.error_bins <= allowed), key=lambda t: t.durations.mean())
    trials += filter(None, (trial(decay, 4.5, 1, twice) for twice in (False, True)))
    short = min(trials, key=lambda t: (t.durations.mean(), t.error_bins))
    views = _binned(raw, "raw", 16), _binned(short, "short", 8), _binned(fast, "fast", 8)
    return {1: views[:1], 2: views[::2]}.get(len(config.views), views)


def _try(adc: Adc, view: View, measured: Measured, noise: float) -> _Trial | None:
    """None if most pulses miss the threshold, or need more gain than the register holds."""
    energies = measured.areas[:TRIAL_PULSES] / adc.codes_per_unit
    sums, durations = np.zeros(len(energies)), np.zeros(len(energies), int)
    for i, pulse in enumerate(measured.pulses[:TRIAL_PULSES]):
        padded = np.pad(pulse, (1, view.hold_samples + 2))
        found = reference.segment(np.rint(adc.baseline + adc.sign * padded), adc, view)
        if len(found.energy):
            largest = found.energy.argmax()
            sums[i], durations[i] = found.energy[largest], found.duration[largest]
    seen = sums > 0
    if seen.mean() < 0.5:
        return None
    bright = seen & (energies >= np.median(energies[seen]))
    gain = float(np.median(energies[bright] / sums[bright]))
    if not 2**-GAIN_FRACTION <= gain < 1 - 2**-GAIN_FRACTION:
        return None
    blip = view.threshold * 2 + noise * (view.hold_samples + 1)  # the most that noise sums to
    changes = {"gain": gain, "noise_bins": int(np.clip(3 * np.ceil(gain * blip), 6, 255))}
    error = float(np.quantile(np.abs(gain * sums - energies), 0.9))
    return _Trial(view.model_copy(update=changes), durations[seen], error)


def _binned(trial: _Trial, name: str, columns: int) -> View:
    """Durations from a small pulse's to half as much again as a large one's."""
    single = int(np.ceil(np.quantile(trial.durations, 0.95)))
    shortest = max(trial.view.hold_samples + 1, int(np.quantile(trial.durations, 0.02)) // 2)
    shift = max(0, int(np.ceil(np.log2((1.5 * single - shortest + 1) / columns))))
    while shortest + (columns << shift) - 1 > MAX_DURATION:
        shift -= 1
    binning = {"min_duration": shortest, "duration_bins": columns, "duration_shift": shift}
    return trial.view.model_copy(update=binning | {"name": name, "single_samples": single})

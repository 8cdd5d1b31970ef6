"""`train --data`: a config and a simulated detector to match a user's low-rate recording."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import Recording

from .. import reference
from ..config import GAIN_FRACTION, MAX_DURATION, SPECTRUM_BINS, Adc, Config, View
from ..detector_config import Filters
from ..filter_settings import filters_of
from ..signals.detector import Detector
from ..signals.readout_survey import survey
from ..signals.simulator import pile_up
from .filter_calibration import Wishes, filter_config
from .filter_choice import Traces
from .lines import LineError, fit_lines
from .pulses import Measured, measure

READ_SAMPLES = 1 << 27  # of each recording
VIEW_SAMPLES = 1 << 23  # of those, for a design with views
FRONT_ENDS = ("filters", "views")
DICTIONARY_SHAPES = 512
HEADROOM = 1.15  # full scale, over the largest pulses
HIGHEST_DUTY = 4.0  # rate times pulse length, trained up to
FLOAT_SPAN_CODES = 8000  # a float recording's range, which leaves room for pile-up
TRIAL_PULSES = 200


@dataclass(frozen=True)
class Calibration:
    config: Config
    detector: Detector | None  # a design with filters has its own in `config.readout`
    pulses: int  # that were measured
    findings: str


def calibrate(
    config: Config,
    recordings: Sequence[Recording],
    wishes: Wishes | None = None,
    front_end: str | None = None,
) -> Calibration:
    """`config` with the ADC, the front end and the training rates that suit these recordings."""
    if front_end not in (None, *FRONT_ENDS):
        raise PulsegateError(f"--front-end takes {' or '.join(FRONT_ENDS)}, not {front_end}")
    floats = {recording.samples.dtype.kind == "f" for recording in recordings}
    names = ", ".join(str(recording.path) for recording in recordings)
    if len(floats) > 1:
        raise PulsegateError(f"{names}: some hold ADC codes and some floats; give one kind")
    heads = [slice(max(1, READ_SAMPLES // r.samples[0].size)) for r in recordings]
    bits = config.adc.bits
    half_range = 1 << bits - 1
    signed = all(r.samples.dtype.kind != "u" and r.value_range[1] < half_range for r in recordings)
    scale, offset = None, 0.0
    if floats == {True}:
        lows, highs = zip(*(recording.value_range for recording in recordings), strict=True)
        signed, scale = True, FLOAT_SPAN_CODES / (max(highs) - min(lows) or 1)
        offset = -scale * (max(highs) + min(lows)) / 2
    traces = [
        trace
        for recording, head in zip(recordings, heads, strict=True)
        for trace in np.atleast_2d(recording.codes(head, signed=signed, scale=scale, offset=offset))
    ]
    period, triggered = recordings[0].sample_period_s, len(traces) > len(recordings)
    data = Traces(traces, Adc(bits=bits, signed=signed), period, triggered)
    try:
        found = _calibrate_traces(config, data, wishes or Wishes(), front_end)
    except PulsegateError as error:
        raise PulsegateError(f"{names}: {error}") from error

    adc = found.config.adc
    if scale is not None:
        units_per_float = adc.sign * scale / adc.codes_per_unit
        mapping = {"float_baseline": (adc.baseline - offset) / scale}
        adc = adc.model_copy(update=mapping | {"units_per_float": units_per_float})
    notes = [found.findings]
    if found.config.kev_per_bin is None:
        notes.append("Spectra are in channels: --line calibrates them")
    if not period:
        notes.append(
            f"The file gives no sample rate, so a sample stays {config.sample_period_s:g} s"
        )
    logging.getLogger("pulsegate").warning("%s: %s", names, ". ".join(notes))
    changes = {"adc": adc, "sample_period_s": period or config.sample_period_s}
    return replace(found, config=found.config.model_copy(update=changes))


def _calibrate_traces(
    config: Config, data: Traces, wishes: Wishes, front_end: str | None
) -> Calibration:
    """Filters for whatever has an edge and an exponential tail, and views for other pulses."""
    limits = data.limits
    if (
        min(map(np.min, data.codes)) < limits.lowest
        or max(map(np.max, data.codes)) > limits.highest
    ):
        raise PulsegateError(f"the samples do not fit an ADC of {limits.bits} bits (adc.bits)")
    if config.filters and front_end == "views":
        raise PulsegateError("this design has filters: train `gamma` for one with views")
    refusal, insist = None, front_end == "filters" or config.filters is not None
    if front_end != "views":
        try:
            found = survey(data.codes, (limits.lowest, limits.highest))
            insist |= found.kind(data.sample_period_s) != "photomultiplier"
            # Where a pulse rises within a sample, as the paper's does, the views go faster.
            if insist or (found.exponential and found.rise > 1):
                learned, pulses, findings = filter_config(config, found, data, wishes)
                if insist or _tails_are_cancelled(filters_of(learned)):
                    return Calibration(learned, None, pulses, findings)
        except PulsegateError as error:
            if insist or isinstance(error, LineError):
                raise
            refusal = error
    try:
        return _with_views(config, data, wishes)
    except LineError:
        raise
    except PulsegateError as error:
        raise refusal or error from None


def _tails_are_cancelled(filters: Filters) -> bool:
    """If not, a lone pulse's length varies by so much that most pairs pass for one."""
    return filters.single_samples - filters.typical_samples <= 3 * (filters.decay_samples or np.inf)


def _with_views(config: Config, data: Traces, wishes: Wishes) -> Calibration:
    if wishes.channels not in (None, SPECTRUM_BINS) or wishes.hold_kev or wishes.full_scale_kev:
        raise LineError(
            "these pulses get a design with views, which has 1024 channels and cannot take --hold "
            "or --full-scale; --front-end filters insists on the other kind"
        )
    limits, signed = data.limits, data.limits.signed
    traces = [
        trace[:VIEW_SAMPLES] for trace in data.codes[: -(-VIEW_SAMPLES // len(data.codes[0])) + 16]
    ]
    measured = measure(traces, (limits.lowest, limits.highest))
    full_scale = HEADROOM * np.quantile(measured.areas, 0.995)
    unit = max(float(full_scale) / SPECTRUM_BINS, 1.01)  # a gain register holds less than 1
    adc = Adc(
        bits=limits.bits,
        signed=signed,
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
    width = scale.kev_per_height * unit if scale else None
    # A view rounds a pulse to the nearest bin, so bin 0 starts half a bin below zero.
    offset = scale.offset_kev - scale.kev_per_height * unit / 2 if scale else 0.0
    config = config.model_copy(update={"adc": adc, "kev_per_bin": width, "kev_offset": offset})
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
    return Calibration(config.model_copy(update=changes), detector, len(measured.pulses), findings)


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

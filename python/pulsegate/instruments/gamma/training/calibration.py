"""`train --data`: a config and a simulated detector to match a user's low-rate recording."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar, get_args

import numpy as np
from pydantic import ValidationError

from pulsegate.designs import Section
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import Recording

from ..config import MAX_DURATION, Config, Network, View, filters_of
from ..detector_config import LONGEST_SEGMENT, Channels, Filters, Line
from ..firmware.processor import Processor
from ..signals.detector import Detector
from ..signals.library import Library
from ..signals.survey import Survey, survey
from .lines import Scale, Wishes, calibration_keys, fit_lines
from .own_pulses import own_pulses
from .recorded import Recorded, require_sound
from .self_check import Bench, Check, Estimator, normalised, self_check
from .shaping import Choice, channels_for, choose_filters
from .traces import Traces
from .view_choice import with_views

FRONT_ENDS = ("filters", "views")
FASTEST_CLOCK_MHZ = 125
# The correction is small and smooth, and so are its network and its training.
NETWORK = Network(channels=(12, 12, 16), head_channels=(12,))
TRAINING = {"frames": 800, "float_steps": 1000, "batch_frames": 16, "learning_rate": 0.006}
TRAINED_LOADS = 0.5, 1.1  # the least and the most pulses in one's time that training goes up to
_LONGEST_BRIEF_DECAY = 12  # samples
_NAMES = {
    "rc": "an RC preamplifier",
    "reset": "a reset preamplifier",
    "photomultiplier": "a photomultiplier, SiPM or shaping amplifier",
}

S = TypeVar("S", bound=Section)


@dataclass(frozen=True)
class Calibration:
    config: Config
    pulses: int  # that were measured
    findings: str
    detector: Detector | None = None  # of a design with views
    library: Library | None = None  # of one with filters
    check: Check | None = None  # of the classical spectrum
    recheck: Callable[[Estimator], Check] | None = None


def calibrate(
    config: Config,
    recordings: Sequence[Recording],
    wishes: Wishes | None = None,
    front_end: str | None = None,
    seed: int = 0,
) -> Calibration:
    """`config` with the ADC, the filters and the training rates that suit these recordings."""
    if front_end not in (None, *FRONT_ENDS):
        raise PulsegateError(f"--front-end takes {' or '.join(FRONT_ENDS)}, not {front_end}")
    names = ", ".join(str(recording.path) for recording in recordings)
    try:
        data = Traces.of(recordings, config.adc.bits)
        found = _learned(config, data, wishes or Wishes(), front_end, seed)
    except PulsegateError as error:
        raise PulsegateError(f"{names}: {error}") from error

    notes, period = [found.findings], data.sample_period_s
    if found.config.kev_per_bin is None:
        notes.append("Spectra are in channels: --line calibrates them")
    if not period:
        notes.append(
            f"The file gives no sample rate, so a sample stays {config.sample_period_s:g} s"
        )
    logging.getLogger("pulsegate").warning("%s: %s", names, ". ".join(notes))
    adc, period = data.in_file_units(found.config.adc), period or config.sample_period_s
    return replace(
        found, config=found.config.model_copy(update={"adc": adc, "sample_period_s": period})
    )


def _learned(
    config: Config, data: Traces, wishes: Wishes, front_end: str | None, seed: int
) -> Calibration:
    """Views only for pulses that rise within a sample and are gone in a few, as the paper's are."""
    if config.filters and front_end == "views":
        raise PulsegateError("this design has filters: train `gamma` for one with views")
    if front_end != "views":
        found = survey(data, (data.limits.lowest, data.limits.highest), data.triggered)
        brief = found.rise <= 1 and 0 < (found.decay_samples or 0) < _LONGEST_BRIEF_DECAY
        if front_end or config.filters or not brief:
            return _with_filters(config, found, data, wishes, seed)
    config, detector, pulses, findings = with_views(config, data, wishes)
    return Calibration(config, pulses, findings, detector)


def _with_filters(
    config: Config, found: Survey, data: Traces, wishes: Wishes, seed: int
) -> Calibration:
    config = _paced(config, data.sample_period_s)
    choice = choose_filters(found, data, config.samples_per_beat)
    # A design with filters has as many channels as its part and its link were found to take.
    most_channels = config.channels if config.filters else max(get_args(Channels))
    fresh = (
        {}
        if config.filters
        else {"network": NETWORK, "training": _updated(config.training, TRAINING)}
    )
    config = _with(config, choice.filters, adc=choice.adc, readout=choice.readout, **fresh)
    first = Recorded.of(Processor.front_end(config), data)
    single = first.longest_lone()
    lone = first.durations <= single
    keys: dict[str, object] = {
        "single_samples": single,
        "typical_samples": round(first.durations[lone].mean(), 2),
    }
    if 3 * choice.slow.get("slow_samples", 0) + 3 * single <= LONGEST_SEGMENT:
        keys |= choice.slow

    heights = first.heights[lone]
    scale = fit_lines(heights, wishes.lines_kev) if wishes.lines_kev else None
    filters = _updated(
        choice.filters, keys | _range(choice, scale, wishes, most_channels, len(heights))
    )
    changes: dict[str, object] = {**calibration_keys(scale, filters.codes_per_channel)}
    if scale:
        line, peak = max(scale.peaks.items())
        own = np.sqrt(max(peak.fwhm**2 - (2.355 * choice.noise_codes) ** 2, 0) * 1000 / line)
        simulated = {
            "codes_per_kev": peak.height / line,
            "fwhm_at_1_mev_kev": float(own * line / peak.height),
        }
        changes["readout"] = _updated(choice.readout, simulated)
    frame = -(-max(config.frame_samples, 250 * filters.channels) // 16) * 16
    config = _with(config, filters, frame_samples=frame, **changes)

    processor = Processor.front_end(config)
    require_sound(processor, data, round(choice.rough.decay_samples))
    rough = round(choice.rough.decay_samples)
    library = own_pulses(first.lone_pulses(single), choice.mean, choice.response, filters, rough)
    library = normalised(processor, library, heights)
    bench = Bench(processor, library, heights, np.random.default_rng(seed))
    check = self_check(bench)
    check["highest_rate"] = highest = max(check["highest_rate"], first.rate)
    length = filters.typical_samples + filters.gap_samples
    trained = min(max(np.clip(2.4 * highest * length, *TRAINED_LOADS) / length, 1.2 * highest), 0.3)
    rates = {"highest_rate": float(trained), "lowest_rate": float(trained) / 10}

    def recheck(estimator: Estimator) -> Check:
        again = self_check(bench, estimator)
        again["highest_rate"] = max(min(again["highest_rate"], trained / 1.1), first.rate)
        return again

    filters = _updated(filters, {"highest_rate": float(f"{highest:.3g}")})
    config = _with(config, filters, training=_updated(config.training, rates))
    findings = _description(config, choice, len(first.heights), scale, data.sample_period_s)
    if filters.slow_samples:
        findings += _small_pulses(config, Recorded.of(processor, data))
    return Calibration(config, len(first.heights), findings, None, library, check, recheck)


def _small_pulses(config: Config, recorded: Recorded) -> str:
    """What the self-check cannot show, since it adds up the fast trigger's pulses alone."""
    filters = filters_of(config)
    share, rate = np.mean(recorded.durations > filters.single_samples), filters.highest_rate or 0
    hidden = -np.expm1(-share * rate * filters.slow_segment_samples)
    if hidden < 0.005:
        return ""
    return (
        f". Only the slow trigger finds {share:.1%} of the pulses, and the self-check leaves them "
        f"out. At {rate / config.sample_period_s:,.0f} counts a second, {hidden:.0%} of the others "
        "would have one added to their height"
    )


def _paced(config: Config, sample_period_s: float | None) -> Config:
    """With a target that keeps up with the recording, if eight samples a clock can."""
    if not sample_period_s:
        return config
    rate_hz, target = round(1 / sample_period_s), config.target
    fastest_hz = max(target.clock_mhz, FASTEST_CLOCK_MHZ) * 1e6
    lanes = next((n for n in (1, 2, 4, 8) if rate_hz <= n * fastest_hz), None)
    if lanes and rate_hz > target.clock_mhz * 1e6:
        target = _updated(
            target,
            {"sample_rate_hz": rate_hz, "clock_mhz": max(rate_hz / lanes / 1e6, target.clock_mhz)},
        )
    return config.model_copy(update={"sample_period_s": sample_period_s, "target": target})


def _with(config: Config, filters: Filters, **changes: object) -> Config:
    """The view takes the segments from just too long for one pulse to four times that."""
    shift = int(np.clip(np.ceil(np.log2(3 * filters.single_samples / 8)), 0, 8))
    shortest = min(filters.single_samples + 1, MAX_DURATION - (8 << shift))
    view = View(name="piled", min_duration=shortest, duration_bins=8, duration_shift=shift)
    return _updated(config, {"filters": filters, "views": (view,), "energy_bins": 1024, **changes})


def _updated(section: S, changes: Mapping[str, object]) -> S:
    """Unlike `model_copy`, this checks the result."""
    try:
        return type(section).model_validate(dict(section) | dict(changes))
    except ValidationError as error:
        fault = error.errors()[0]
        raise PulsegateError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error


def _range(
    choice: Choice, scale: Scale | None, wishes: Wishes, most_channels: int, pulses: int
) -> dict[str, object]:
    """The channels, the ceiling that leaves room for the last of them, and the line to hold."""
    full_scale = choice.filters.full_scale_codes
    if scale and wishes.full_scale_kev:
        full_scale = scale.height(wishes.full_scale_kev)
    resolving = channels_for(full_scale, 0 if choice.scintillates else choice.noise_codes)
    channels = wishes.channels or min(resolving, most_channels)
    keys: dict[str, object] = {"channels": channels}
    if scale and wishes.hold_kev:
        peak = scale.peaks[wishes.hold_kev]
        share = float(f"{np.clip(peak.counts / pulses, 1e-4, 1):.3g}")
        keys["held_line"] = Line(height_codes=peak.height, fwhm_codes=peak.fwhm, share=share)
    sign = choice.adc.sign
    headroom = min(
        full_scale * choice.peak_per_step, 0.75 * (choice.limit - sign * choice.adc.baseline)
    )
    ceiling = sign * round(choice.limit - headroom)
    return keys | {"codes_per_channel": float(f"{full_scale / channels:.6g}"), "ceiling": ceiling}


def _description(
    config: Config, choice: Choice, pulses: int, scale: Scale | None, sample_period_s: float | None
) -> str:
    filters, readout = filters_of(config), choice.readout

    def time(samples: float) -> str:
        if not sample_period_s:
            return f"{samples:.4g} samples"
        ns = samples * sample_period_s * 1e9
        return f"{ns:.3g} ns" if ns < 999 else f"{ns / 1000:.4g} us"

    facts = [f"{pulses:,} {config.adc.polarity} pulses of {_NAMES[readout.kind]}"]
    if readout.kind == "photomultiplier":
        coupling = readout.coupling_samples
        facts.append(f"AC coupled with {time(coupling)}" if coupling else "DC coupled")
    else:
        rises = map(time, (readout.shortest_rise_samples, readout.longest_rise_samples))
        facts.append(f"collected in {' to '.join(rises)}")
    if filters.decay_samples:
        facts.append(f"decaying in {time(filters.decay_samples)} to code {config.adc.baseline}")
    else:
        facts.append(f"leaking {filters.leakage_codes:.2g} codes a sample")
    if filters.sections:
        facts.append(f"with {len(filters.sections)} more terms in the response")
    unit, per_code = ("keV", scale.kev_per_height) if scale else ("codes", 1)
    chosen = (
        f"The shaping time is up to {time(filters.mean_samples)}, where the noise is "
        f"{2.355 * choice.noise_codes * per_code:.3g} {unit} FWHM. The spectrum has "
        f"{filters.channels:,} channels, up to {filters.full_scale_codes * per_code:.4g} {unit}"
    )
    return f"{', '.join(facts)}. {chosen}" + (f". It puts {scale.describe()}" if scale else "")

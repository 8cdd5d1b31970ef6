"""`train --data` for a preamplifier or a photomultiplier: a config with filters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar, get_args

import numpy as np
from pydantic import ValidationError

from pulsegate.designs import Section
from pulsegate.errors import PulsegateError

from .. import filter_settings as fixed
from ..config import MAX_DURATION, Config, Network, View
from ..detector_config import LONGEST_SEGMENT, Channels, Filters, Line
from ..firmware.filter_emulation import Processor, events_in, pulses_in, record_settings
from ..signals.readout_survey import FEWEST_PULSES, Survey, require
from .filter_choice import Choice, Traces, choose_filters
from .lines import Scale, fit_lines

FASTEST_CLOCK_MHZ = 125
MOST_EVENTS = 50_000
MOST_PILED = 0.1
MOST_ECHOES = 0.1
_PIECE_SAMPLES = 1 << 22
# The correction is small and smooth, and so are its network and its training.
NETWORK = Network(channels=(4, 8, 8), head_channels=(8, 8))
TRAINING = {"frames": 400, "float_steps": 1000, "quantized_steps": 50}
_NAMES = {
    "rc": "an RC preamplifier",
    "reset": "a reset preamplifier",
    "photomultiplier": "a photomultiplier",
}

S = TypeVar("S", bound=Section)


@dataclass(frozen=True)
class Wishes:
    """What the user asks of the spectrum."""

    lines_kev: Sequence[float] = ()
    hold_kev: float | None = None
    channels: int | None = None
    full_scale_kev: float | None = None

    def __post_init__(self) -> None:
        if self.hold_kev is not None and self.hold_kev not in self.lines_kev:
            raise PulsegateError("--hold takes one of the energies given to --line")
        if self.full_scale_kev is not None and self.full_scale_kev <= max(
            self.lines_kev, default=np.inf
        ):
            raise PulsegateError("--full-scale needs --line, and must be above every line")
        if self.channels not in (None, *get_args(Channels)):
            raise PulsegateError(f"--channels takes {', '.join(map(str, get_args(Channels)))}")


def filter_config(
    config: Config, found: Survey, data: Traces, wishes: Wishes
) -> tuple[Config, int, str]:
    """The config, the number of pulses that it was measured on, and what was found, in words."""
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
    heights, durations, piled = _measure(config, data)
    single = _longest_lone(heights, durations, piled)
    lone = durations <= single
    keys: dict[str, object] = {
        "single_samples": single,
        "typical_samples": round(durations[lone].mean(), 2),
    }

    scale = fit_lines(heights[lone], wishes.lines_kev) if wishes.lines_kev else None
    filters = _updated(choice.filters, keys | _range(choice, scale, wishes, most_channels))
    changes: dict[str, object] = {"kev_per_bin": None, "kev_offset": 0.0}
    if scale:
        line, peak = max(scale.peaks.items())
        light = choice.readout.shot_noise_codes * found.leak * peak.height
        own = peak.fwhm**2 - 2.355**2 * (choice.noise_codes**2 + light)  # the readout adds the rest
        fwhm = np.sqrt(max(own, 0) * 1000 / line)
        simulated = {
            "codes_per_kev": 1 / scale.kev_per_height,
            "fwhm_at_1_mev_kev": float(fwhm * scale.kev_per_height),
        }
        changes = {
            "kev_per_bin": scale.kev_per_height * filters.codes_per_channel,
            "kev_offset": scale.offset_kev,
            "readout": _updated(choice.readout, simulated),
        }
    highest = min(1 / filters.typical_samples, 0.3)
    training = _updated(config.training, {"highest_rate": highest, "lowest_rate": highest / 100})
    frame = -(-max(config.frame_samples, 250 * filters.channels) // 16) * 16
    config = _with(config, filters, training=training, frame_samples=frame, **changes)
    return (
        config,
        len(heights),
        _description(config, choice, len(heights), scale, data.sample_period_s),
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


def _measure(config: Config, data: Traces) -> tuple[np.ndarray, np.ndarray, float]:
    """The firmware's height and duration of each undisturbed pulse, and the share piled up."""
    processor, parts, samples, echoes = Processor.front_end(config), [], 0, np.zeros(3)
    filters = fixed.filters_of(config)
    near = filters.hold_samples + 8 * min(filters.decay_samples or 0, 8 * filters.mean_samples, 250)
    for trace in data.codes:
        feed = processor.start(["pulses"], **(record_settings(trace) if data.triggered else {}))
        for start in range(0, len(trace), _PIECE_SAMPLES):
            piece = trace[start : start + _PIECE_SAMPLES]
            beats, samples = feed(piece), samples + len(piece)
            parts.append(pulses_in(beats["pulses"]))
            gaps = np.diff(events_in(beats["events"], start + len(piece)).time)
            echoes += (
                len(beats["events"]),
                (gaps < near).sum(),
                len(beats["events"]) ** 2 / len(piece),
            )
            if echoes[0] >= MOST_EVENTS:
                break
    heights, durations = (np.concatenate(column) for column in zip(*parts, strict=True))
    require(len(heights), "pulses are whole, unclipped and alone", FEWEST_PULSES // 2)
    segments, close, by_chance = echoes * [1, 1, 0 if data.triggered else near]
    if close - by_chance > MOST_ECHOES * segments + 3 * np.sqrt(by_chance + 1):
        raise PulsegateError(
            f"{(close - by_chance) / segments:.0%} of the segments are echoes of the one before: "
            "the pulses ring, or their tails are too rough for filters"
        )
    piled = float(durations.sum()) / samples
    if piled > MOST_PILED and not data.triggered:
        raise PulsegateError(
            f"pulses fill {piled:.0%} of the time, so that many overlap and a lone one's length "
            f"cannot be told: record at a rate where they fill under {MOST_PILED:.0%}"
        )
    return heights, durations, 0.0 if data.triggered else piled


def _longest_lone(heights: np.ndarray, durations: np.ndarray, piled: float) -> int:
    """Large pulses last longest, so they are judged apart. Pairs are the longest `piled` of all."""
    large = heights >= np.quantile(heights, 0.8)
    # The pairs among large pulses are twice as common, since each is the sum of two.
    longest = max(
        np.quantile(durations[chosen], 1 - 0.002 - share, method="higher")
        for chosen, share in ((slice(None), 1.2 * piled), (large, 2.5 * piled))
    )
    doubt = 0.03 + 1.5 / np.sqrt(len(heights)) + 3 * piled
    return int(min(np.ceil(longest * (1 + doubt)), LONGEST_SEGMENT))


def _range(
    choice: Choice, scale: Scale | None, wishes: Wishes, most_channels: int
) -> dict[str, object]:
    """The channels, the ceiling that leaves room for the last of them, and the line to hold."""
    channels = wishes.channels or min(choice.filters.channels, most_channels)
    full_scale = choice.filters.full_scale_codes
    keys: dict[str, object] = {"channels": channels}
    if scale and wishes.full_scale_kev:
        full_scale = (wishes.full_scale_kev - scale.offset_kev) / scale.kev_per_height
    if scale and wishes.hold_kev:
        peak = scale.peaks[wishes.hold_kev]
        keys["held_line"] = Line(height_codes=peak.height, fwhm_codes=peak.fwhm)
    sign = choice.adc.sign
    headroom = min(
        full_scale * choice.peak_per_step, 0.75 * (choice.limit - sign * choice.adc.baseline)
    )
    ceiling = sign * round(choice.limit - headroom)
    return keys | {"codes_per_channel": float(f"{full_scale / channels:.6g}"), "ceiling": ceiling}


def _description(
    config: Config, choice: Choice, pulses: int, scale: Scale | None, sample_period_s: float | None
) -> str:
    filters, readout = fixed.filters_of(config), choice.readout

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
    unit, per_code = ("keV", scale.kev_per_height) if scale else ("codes", 1)
    chosen = (
        f"The shaping time is up to {time(filters.mean_samples)}, where the noise is "
        f"{2.355 * choice.noise_codes * per_code:.3g} {unit} FWHM. The spectrum has "
        f"{filters.channels:,} channels, up to {filters.full_scale_codes * per_code:.4g} {unit}"
    )
    return f"{', '.join(facts)}. {chosen}" + (f". It puts {scale.describe()}" if scale else "")

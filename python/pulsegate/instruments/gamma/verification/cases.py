"""Inputs that are hard for the firmware, and a small design to try them on."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..config import Config, View, filters_of
from ..reference import levels
from ..signals.readout import Emission, Simulation

_PARTS = 8  # of a rough stream
_PASS_CLOCKS = 2400  # just long enough to read out a miniature's matrix


def miniature(config: Config, lanes: int = 1) -> Config:
    """The design's front end with bins that fill quickly and matrices that read out quickly.

    Its first view has the paper's zero crossings; any others keep the design's settings.
    """
    paper = View(name=config.views[0].name, gain=1 / 8, duration_bins=2, duration_shift=3)
    others = [view.model_copy(update={"duration_bins": 2}) for view in config.views[1:]]
    middle = (config.adc.lowest + config.adc.highest + 1) // 2
    rate_hz, passes = lanes * config.target.clock_mhz * 1e6, 1 if lanes <= 2 else 2
    return config.model_copy(
        update={
            "target": config.target.model_copy(update={"sample_rate_hz": rate_hz}),
            "frame_samples": _PASS_CLOCKS * passes * lanes,
            "adc": config.adc.model_copy(update={"baseline": middle}),
            "energy_bins": 1024,
            "count_bits": 4,
            "views": (paper, *others),
        }
    )


def hard_frames(config: Config, seed: int = 0) -> dict[str, np.ndarray]:
    """Frames of ADC codes, to be sent in this order."""
    rng, length, adc = np.random.default_rng(seed), config.frame_samples, config.adc
    full_scale = adc.highest - adc.lowest
    arrivals = rng.exponential(300, length) * (rng.random(length) < 0.08)
    pulses = np.convolve(arrivals, np.exp(-np.arange(12) / 3))[:length] + rng.normal(0, 3, length)
    levels = {
        "pulses": pulses,
        "a sign change on every sample": rng.integers(1, 120, length) * np.resize([1, -1], length),
        "exact zeros": rng.integers(0, 3, length) * 40,
        "a segment up to the frame's end": np.r_[np.zeros(length - 3), 90, 90, 90],
        "the rest of that segment": np.r_[90, 90, np.zeros(length - 2)],
        "no zero crossing": rng.integers(20, 120, length),
        "one bin, until it is full": np.resize([80, 0], length),
        "two bins in turn": np.resize([80, 0, 96, 0], length),
        "both rails": rng.choice([-full_scale, full_scale, 0, 50], length),
    }
    return {name: as_codes(level, config) for name, level in levels.items()}


def disturbed(codes: np.ndarray, config: Config) -> np.ndarray:
    """A frame with longer tails, a baseline that jumps after a quarter, and clipping at the end."""
    level, time = levels(codes, config.adc).astype(float), np.arange(len(codes)) / len(codes)
    level[1:] = 0.9 * level[1:] + 0.1 * level[:-1]
    return as_codes(level * np.where(time > 0.9, 8, 1) - 700 * (time > 0.25), config)


def rough_stream(config: Config, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Pulses at every rate, overloads, resets, both rails and a spell of random codes."""
    filters, readout, adc = filters_of(config), config.readout, config.adc
    assert readout
    # Whatever the design, this preamplifier resets now and then.
    trip = min(readout.reset_codes or np.inf, 1.05 * abs(filters.ceiling - adc.baseline))
    resetting = {"reset_codes": trip, "reset_samples": 4 * filters.trigger_samples}
    simulation = Simulation(readout.model_copy(update=resetting), adc, rng)
    top_kev, length = filters.full_scale_codes / readout.codes_per_kev, -(-samples // _PARTS)
    loads = rng.permutation(np.geomspace(0.02, 2, _PARTS)) / filters.typical_samples
    emission = Emission.of(np.geomspace(100, 1, 64), top_kev / 56)
    codes = np.concatenate([simulation.next(length, rate, emission).codes for rate in loads])
    spell = min(3 * filters.single_samples, length // 4)
    for fill in (adc.lowest, adc.highest, rng.integers(adc.lowest, adc.highest + 1, spell)):
        start = rng.integers(samples - spell)
        codes[start : start + spell] = fill
    return codes[:samples]


def as_codes(level: np.ndarray, config: Config) -> np.ndarray:
    """The ADC's codes for heights above the baseline."""
    adc = config.adc
    codes = np.clip(adc.baseline + adc.sign * np.rint(level), adc.lowest, adc.highest)
    return codes.astype(np.int16 if adc.signed else np.uint16)


def hard_segments(config: Config, seed: int = 0) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Frames of whole segments for the first view's histogram, as energies and durations."""
    rng, view = np.random.default_rng(seed), config.views[0]
    rows, shortest, longest = config.energy_bins, view.min_duration, view.max_duration

    def at(energies: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.asarray(energies), np.full(len(energies), shortest)

    # A write is in flight for several clocks, so the same bin returns at every distance.
    cycles = [100 * period + np.arange(3 * period) % period for period in range(2, 9)]
    edges = np.meshgrid(
        [-1, 0, rows - 1, rows], [max(shortest - 1, 1), shortest, longest, longest + 1]
    )
    return {
        "A, A, A": at([7, 7, 7]),
        "A, B, A, B and longer cycles": at(np.concatenate(cycles)),
        "one bin, until it is full": at(np.r_[np.full(2**config.count_bits + 2, 7), 8, 7]),
        "the matrix's edges": (edges[0].ravel(), edges[1].ravel()),
        "a few bins at random": (rng.integers(4, size=80), rng.integers(shortest, longest + 1, 80)),
    }


def segment_beats(
    energy: np.ndarray, duration: np.ndarray, whole: np.ndarray | bool = True
) -> np.ndarray:
    """Beats as `segment` in beats.hpp lays them out."""
    held = np.clip(energy, -(1 << 15), (1 << 15) - 1).astype(np.int64)
    return held & 0xFFFF | np.minimum(duration, 4096) << 16 | np.asarray(whole, np.int64) << 29


def segment_fault(
    config: Config, energy: np.ndarray, duration: np.ndarray, packet: Mapping[str, np.ndarray]
) -> str | None:
    """What is wrong with the first view's packet for one frame of whole segments, if anything."""
    view = config.views[0]
    rows = np.arange(config.energy_bins + 1) - 0.5
    columns = view.min_duration - 0.5 + (np.arange(view.duration_bins + 1) << view.duration_shift)
    hits = np.histogram2d(energy, duration, [rows, columns])[0]
    matrix = np.minimum(hits, 2**config.count_bits - 1)
    lone = (energy >= view.noise_bins) & (duration <= view.single_samples)
    expected = {
        "matrix": matrix.ravel(),
        f"{view.name}_segments": len(energy),
        f"{view.name}_out_of_range": len(energy) - hits.sum(),
        f"{view.name}_saturated": hits.sum() - matrix.sum(),
        f"{view.name}_isolated": np.histogram2d(energy[lone], duration[lone], [rows, columns])[
            0
        ].sum(),
    }
    wrong = [name for name, value in expected.items() if not np.array_equal(packet[name][0], value)]
    return f"the histogram is wrong in {', '.join(wrong)}" if wrong else None

"""With filters: the frames that teach the network its correction."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from tqdm import tqdm

from pulsegate.parallel import in_order

from ..config import Config, filters_of
from ..firmware.frames import flags_in
from ..firmware.processor import Processor
from ..reference.sums import LOST_SHARE, Sums, network_inputs
from ..signals import sources
from ..signals.library import Library
from ..signals.readout import Emission, Simulation
from .dataset import LIBRARY_SHARE, Frames

SHORTEST_FRAME = 1 / 32  # of the design's


@dataclass(frozen=True)
class Trial:
    """One simulated frame, in the matrix's rows."""

    inputs: list[np.ndarray]
    sums: Sums
    piled: np.ndarray  # the weights of the counted events that held more than one pulse
    truth: np.ndarray  # the pulses of the live time
    trusted: bool


def make_frames(
    config: Config, pulses: Library | None, library: Mapping[str, np.ndarray], seed: int
) -> Frames:
    """The network's inputs, and the truth for `pairs_loss` and `lost_loss`."""
    matrices, counters, pairs, totals = [], [], [], []
    emit = partial(_random_emission, config, library)
    for trial in _trials(config, pulses, [seed, 0], config.training.frames, emit):
        lost = float((trial.sums.squares - trial.sums.weights).sum())
        missing = trial.truth.sum() - (trial.sums.weights - trial.piled).sum()
        matrices.append(trial.inputs[0].astype(np.float16))
        counters.append(trial.inputs[1])
        excess = trial.sums.pairs - trial.piled
        pairs.append(trial.trusted * np.stack([trial.sums.pair_sizes, excess], axis=-1))
        totals.append(
            [missing / LOST_SHARE / max(lost, 1), trial.trusted * LOST_SHARE**2 * max(lost, 0)]
        )
    return Frames(
        [np.array(matrices)], *(np.array(x, np.float32) for x in (counters, pairs, totals))
    )


def _trials(
    config: Config,
    pulses: Library | None,
    seed: list[int],
    count: int,
    emit: Callable[[np.random.Generator], Emission],
) -> Iterator[Trial]:
    """On all cores. Each has its own seed, so the order is immaterial."""
    processor = Processor.front_end(config)
    rngs = (np.random.default_rng([*seed, row]) for row in range(count))
    trials = in_order(lambda rng: _trial(processor, pulses, emit(rng), rng), rngs)
    yield from tqdm(trials, "simulating", count, unit="frame", disable=None)


def _trial(
    processor: Processor, pulses: Library | None, emission: Emission, rng: np.random.Generator
) -> Trial:
    config = processor.config
    filters, readout, keys = filters_of(config), config.readout, config.training
    assert readout
    rate = keys.lowest_rate + (keys.highest_rate - keys.lowest_rate) * rng.random() ** 1.5
    memory = readout.coupling_samples or readout.decay_samples or 0
    if readout.kind == "rc":  # at a higher rate the tails would hold it over the ceiling
        room = abs(filters.ceiling - config.adc.baseline)
        rate = min(
            rate,
            rng.uniform(0.4, 0.8) * room / (memory * emission.mean_kev * readout.codes_per_kev),
        )
    settling = min(5 * memory, 1 << 18) + 12 * filters.rate_memory
    wanted = settling, config.frame_samples * sources.log_uniform(rng, SHORTEST_FRAME, 1)
    lengths = [processor.lanes * math.ceil(samples / processor.lanes) for samples in wanted]

    simulation = Simulation(readout, config.adc, rng, pulses)
    pieces = [simulation.next(length, rate, emission) for length in lengths]
    _, found = processor.evidence((piece.codes for piece in pieces), hold_gain=0, most_starts=0)
    arrivals = np.concatenate([piece.times for piece in pieces])
    since = np.searchsorted(arrivals, found.events.start - filters.trigger_samples - 1)
    until = np.searchsorted(arrivals, found.events.start + filters.single_samples)
    piled = np.minimum(until, np.append(since[1:], len(arrivals))[: len(until)]) - since > 1

    def in_rows(channel: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.histogram(channel, config.energy_bins, (0, config.channels), weights=weights)[0]

    live = found.counters["live_samples"] / lengths[1]
    return Trial(
        network_inputs(found.matrix, found.counters),
        found.sums.in_rows(config.energy_bins),
        in_rows(found.events.channel, found.events.weight * piled),
        live * in_rows(pieces[1].energies_kev / sources.simulated_kev_per_bin(config)),
        trusted=not flags_in(found.counters),
    )


def _random_emission(
    config: Config, library: Mapping[str, np.ndarray], rng: np.random.Generator
) -> Emission:
    if library and rng.random() < LIBRARY_SHARE:
        return _emission(config, sources.random_mixture(library, rng))
    # Most of a random spectrum is small pulses, which pile up otherwise than large ones.
    gain = sources.log_uniform(rng, 0.5, 8)
    return _emission(config, sources.random_spectrum(rng, zoom=max(gain, 1)), min(gain, 1))


def _emission(config: Config, counts: np.ndarray, reach: float = 1.0) -> Emission:
    """A spectrum over this share of the range, without the pulses that the trigger might miss."""
    filters, readout = filters_of(config), config.readout
    assert readout
    width = sources.simulated_kev_per_bin(config) * (config.channels / len(counts) * reach)
    slowest = readout.longest_rise_samples + 2 * readout.smoothing_samples
    least = filters.threshold_codes * max(1, slowest / filters.trigger_samples) * 1.3
    seen = np.arange(len(counts)) >= min(least / readout.codes_per_kev / width, len(counts) / 2)
    return Emission.of((counts + 1e-9) * seen, width)

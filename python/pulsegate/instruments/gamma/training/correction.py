"""With filters: the frames that teach the network its correction, and its test."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, signal
from tqdm import tqdm

from pulsegate.parallel import in_order

from .. import filter_settings as fixed
from ..config import SPECTRUM_BINS, Config
from ..filter_reference import LOST_SHARE, Sums, network_inputs
from ..firmware.filter_emulation import Processor
from ..signals import sources
from ..signals.readout import Emission, Simulation
from .dataset import LIBRARY_SHARE, Frames

SHORTEST_FRAME = 1 / 32  # of the design's
HELD_OUT_SHARE = 0.25  # as many frames again, which training never sees
RATE_GROUPS = 4
REGION_ROWS = 16
EQUAL_SIGMAS = 0.1  # errors that differ by less are taken to be equal

Errors = dict[str, dict[str, list[float]]]


@dataclass(frozen=True)
class Trial:
    """One simulated frame, in the matrix's rows."""

    rate: float
    inputs: list[np.ndarray]
    sums: Sums
    piled: np.ndarray  # the weights of the counted events that held more than one pulse
    truth: np.ndarray  # the pulses of the live time
    trusted: bool


def make_frames(config: Config, library: Mapping[str, np.ndarray], seed: int) -> Frames:
    """The network's inputs, and the truth for each of `filter_losses`."""
    matrices, counters, pairs, totals = [], [], [], []
    emit = partial(_random_emission, config, library)
    for trial in _trials(config, [seed, 0], config.training.frames, emit):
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


def held_out_errors(
    config: Config, model: Path, library: Mapping[str, np.ndarray], seed: int
) -> Errors:
    """Each method's rms errors in sigmas on new frames, for each group of rates from the lowest.

    `regions` are broad ones of the group's summed frames, and `lines` are the net areas of each
    frame's peaks. The errors of random spectra cancel in such a sum, so both are also found for
    one ordinary source, whose bias stays as it would in a long measurement.
    """
    from .model import predict_from

    count = max(RATE_GROUPS, round(HELD_OUT_SHARE * config.training.frames))
    sets = {
        "": _trials(config, [seed, 1], count, partial(_random_emission, config, library)),
        "one_source_": _trials(config, [seed, 2], count, lambda _: _ordinary_emission(config)),
    }
    errors: Errors = {method: {} for method in fixed.METHODS}
    for prefix, made in sets.items():
        if not (trials := sorted((t for t in made if t.trusted), key=lambda t: t.rate)):
            continue
        rows, factors = predict_from(model, [trial.inputs for trial in trials])
        spectra = {
            "network": [t.sums.counts(r, c) for t, r, c in zip(trials, rows, factors, strict=True)],
            "classical": [trial.sums.counts() for trial in trials],
        }
        for method, counts in spectra.items():
            errors[method] |= {prefix + k: v for k, v in errors_by_rate(trials, counts).items()}
    return errors


def errors_by_rate(trials: Sequence[Trial], counts: Sequence[np.ndarray]) -> dict[str, list[float]]:
    """One method's part of `held_out_errors`, from frames in the order of their rates."""
    pulls: dict[str, list[np.ndarray]] = {"regions": [], "lines": []}
    for group in np.array_split(range(len(trials)), min(RATE_GROUPS, len(trials))):
        error = _regions(sum(counts[i] - trials[i].truth for i in group))
        variance = _regions(sum(trials[i].sums.variance for i in group))
        pulls["regions"].append(error / np.sqrt(variance + 1))
        pulls["lines"].append(np.concatenate([_line_pulls(trials[i], counts[i]) for i in group]))
    return {
        kind: [round(float(np.sqrt(x @ x / max(len(x), 1))), 2) for x in groups]
        for kind, groups in pulls.items()
    }


def better_method(errors: Errors) -> str:
    """The network, if it does better in all and is worse in nothing, at any rate."""
    ours, theirs = (np.concatenate([[], *errors[m].values()]) for m in ("network", "classical"))
    harmless = np.all(ours <= theirs + EQUAL_SIGMAS)
    return "network" if harmless and ours @ ours < theirs @ theirs else "classical"


def _regions(rows: ArrayLike) -> np.ndarray:
    """With soft edges, so that it hardly matters on which side of one a line falls."""
    return REGION_ROWS * ndimage.gaussian_filter1d(rows, REGION_ROWS / 3)[::REGION_ROWS]


def _line_pulls(trial: Trial, counts: np.ndarray) -> np.ndarray:
    """Of the net area of each clear peak, sum peaks included.

    The truth has no electronic noise, so the shape to meet is that of the pulses that were alone.
    """
    alone = trial.sums.weights - trial.piled
    error = counts - alone * trial.truth.sum() / max(alone.sum(), 1)
    smooth = ndimage.gaussian_filter1d(trial.sums.weights, 1)
    noise = np.sqrt(ndimage.gaussian_filter1d(trial.sums.variance, 1) + 1)
    peaks, found = signal.find_peaks(smooth, prominence=5 * noise, width=(0, 64))
    reach = 1.25 * found["widths"] + 1
    distance = np.abs(np.arange(len(counts)) - peaks[:, None]) / reach[:, None]
    inside, beside = distance < 1, (distance >= 1) & (distance < 2)
    net = inside - beside * (inside.sum(axis=1) / beside.sum(axis=1))[:, None]
    return net @ error / np.sqrt(net**2 @ trial.sums.variance + 1)


def _trials(
    config: Config, seed: list[int], count: int, emit: Callable[[np.random.Generator], Emission]
) -> Iterator[Trial]:
    """On all cores. Each has its own seed, so the order is immaterial."""
    processor = Processor.front_end(config)
    rngs = (np.random.default_rng([*seed, row]) for row in range(count))
    trials = in_order(lambda rng: _trial(processor, emit(rng), rng), rngs)
    yield from tqdm(trials, "simulating", count, unit="frame", disable=None)


def _trial(processor: Processor, emission: Emission, rng: np.random.Generator) -> Trial:
    config = processor.config
    filters, readout, keys = fixed.filters_of(config), config.readout, config.training
    assert readout
    rate = keys.lowest_rate + (keys.highest_rate - keys.lowest_rate) * rng.random() ** 1.5
    memory = readout.coupling_samples or readout.decay_samples or 0
    if readout.kind == "rc":  # at a higher rate the tails would hold it over the ceiling
        room = abs(filters.ceiling - config.adc.baseline)
        rate = min(
            rate,
            rng.uniform(0.4, 0.8) * room / (memory * emission.mean_kev * readout.codes_per_kev),
        )
    settling = min(5 * memory, 1 << 18) + (12 << fixed.finder_constants(config)["rate_shift"])
    wanted = settling, config.frame_samples * sources.log_uniform(rng, SHORTEST_FRAME, 1)
    lengths = [processor.lanes * math.ceil(samples / processor.lanes) for samples in wanted]

    simulation = Simulation(readout, config.adc, rng)
    pieces = [simulation.next(length, rate, emission) for length in lengths]
    _, found = processor.evidence((piece.codes for piece in pieces), hold_gain=0)
    arrivals = np.concatenate([piece.times for piece in pieces])
    since = np.searchsorted(arrivals, found.events.time - filters.trigger_samples - 1)
    until = np.searchsorted(arrivals, found.events.time + filters.single_samples)
    piled = np.minimum(until, np.append(since[1:], len(arrivals))[: len(until)]) - since > 1

    def in_rows(channel: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.histogram(channel, config.energy_bins, (0, config.channels), weights=weights)[0]

    live = found.counters["live_samples"] / lengths[1]
    return Trial(
        rate,
        network_inputs(found.matrix, found.counters),
        found.sums.in_rows(config.energy_bins),
        in_rows(found.events.channel, found.weights * piled),
        live * in_rows(pieces[1].energies_kev / sources.simulated_kev_per_bin(config)),
        trusted=not any(found.counters.get(flag) for flag in fixed.FLAGS),
    )


def _random_emission(
    config: Config, library: Mapping[str, np.ndarray], rng: np.random.Generator
) -> Emission:
    if library and rng.random() < LIBRARY_SHARE:
        return _emission(config, sources.random_mixture(library, rng))
    # Most of a random spectrum is small pulses, which pile up otherwise than large ones.
    gain = sources.log_uniform(rng, 0.5, 8)
    return _emission(config, sources.random_spectrum(rng, zoom=max(gain, 1)), min(gain, 1))


def _ordinary_emission(config: Config) -> Emission:
    """The shape of a calibration source, in the lower half of the range as `train` would put it."""
    counts = sources.synthesize(
        sources.LINES["Na-22"], sources.Response(), sources.FULL_SCALE_KEV / SPECTRUM_BINS
    )
    return _emission(config, counts, 0.6)


def _emission(config: Config, counts: np.ndarray, reach: float = 1.0) -> Emission:
    """A spectrum over this share of the range, without the pulses that the trigger might miss."""
    filters, readout = fixed.filters_of(config), config.readout
    assert readout
    width = sources.simulated_kev_per_bin(config) * (config.channels / len(counts) * reach)
    slowest = readout.longest_rise_samples + 2 * readout.smoothing_samples
    least = filters.threshold_codes * max(1, slowest / filters.trigger_samples) * 1.3
    seen = np.arange(len(counts)) >= min(least / readout.codes_per_kev / width, len(counts) / 2)
    return Emission.of((counts + 1e-9) * seen, width)

"""`train` with filters: fit the network, and keep it only if it beats the classical spectrum."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.designs.store import FLOAT_FILE, QUANTIZED_FILE
from pulsegate.errors import PulsegateError
from pulsegate.files.spectra import Spectrum

from ..config import Config
from ..reference.sums import FEWEST_PULSES, network_inputs
from ..signals import sources
from ..signals.library import Library
from ..systematic import Leftover, parts
from . import trials as simulated
from .dataset import LIBRARY_SHARE
from .self_check import Estimate, Estimator, classical
from .trials import BINS, Source, Trial

WEIGHT_DECAY = 0.1
TEST_RATES = (0.4, 0.7, 1.0)  # of the highest that the design is to hold at
WORTH_IT = 0.95  # on average the network must misplace at most this share of the classical counts
MOST_LOSS = 0.005  # and nowhere misplace this much more


@dataclass(frozen=True)
class Verdict:
    wins: bool
    misplaced: list[dict[str, Any]]  # a row for each test
    leftover: dict[str, dict[str, float]]  # by method
    obstacle: str = ""  # to a network that is better on the whole

    @property
    def text(self) -> str:
        if not self.misplaced:
            return "The network is left out of the core: every frame that would test it is flagged"
        ours, theirs = (np.mean([r[m] for r in self.misplaced]) for m in ("network", "classical"))
        figures = (
            f"on sources unlike its training it misplaces {ours:.1%} of the counts at high rates, "
            f"and the classical correction {theirs:.1%}"
        )
        figures += f", but {self.obstacle}" * bool(self.obstacle)
        return f"The network is {'in' if self.wins else 'left out of'} the core: {figures}"


@dataclass(frozen=True)
class Lessons:
    """Each array has a row for each frame."""

    matrices: np.ndarray
    ratios: np.ndarray
    truth: np.ndarray

    def __len__(self) -> int:
        return len(self.truth)

    def save(self, path: Path) -> None:
        np.savez(path, self.matrices, self.ratios, self.truth)

    @classmethod
    def load(cls, path: Path) -> "Lessons":
        with np.load(path) as stored:
            return cls(*stored.values())

    def inputs(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        return self.matrices[rows], self.ratios[rows]

    def targets(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.truth[rows])


def make_lessons(
    config: Config, pulses: Library | None, library: Mapping[str, np.ndarray], seed: int
) -> Lessons:
    from .correction_model import targets

    keys, rng, blur = config.training, np.random.default_rng(seed), simulated.blurring(config)
    given = [
        Source(
            sources.random_mixture(library, rng)
            if library and rng.random() < LIBRARY_SHARE
            else simulated.random_spectrum(config, rng),
            rng.uniform(keys.lowest_rate, keys.highest_rate),
        )
        for _ in range(keys.frames)
    ]
    rows = []
    for trial in filter(None, simulated.trials(config, pulses, given, [seed, 0])):
        truth = targets(trial, blur)
        for seen in trial, trial, _shortened(trial, rng):
            rows.append((*network_inputs(seen.matrix, seen.counters), truth))
    if not rows:
        raise PulsegateError("the core flags every training frame: lower training.highest_rate")
    return Lessons(*map(np.array, zip(*rows, strict=True)))


def _shortened(trial: Trial, rng: np.random.Generator) -> Trial:
    """With the inputs of a shorter frame, from which the network must find the same factors."""
    share = min(FEWEST_PULSES / max(trial.counters["counted"], 1), 1) ** rng.random()
    small, counted, segments = (trial.counters[n] for n in ("small", "counted", "piled_segments"))
    fewer = np.cumsum(rng.binomial([small, counted - small, segments - counted], share)).tolist()
    counters = dict(zip(("small", "counted", "piled_segments"), fewer, strict=True))
    return replace(trial, matrix=rng.binomial(trial.matrix, share), counters=counters)


def fit_models(
    config: Config, lessons: Lessons, start: Path | None, seed: int, work: Path, folder: Path
) -> dict[str, Any]:
    """Save both models in `folder`, and return what the provenance says of the fit."""
    from pulsegate.network.devices import training_device
    from pulsegate.network.keras_models import load_model

    from . import fitting
    from .correction_model import Misfit, build_model, keras

    device = training_device()
    keras.utils.set_random_seed(seed)
    with fitting.data_parallel():
        model, keys = build_model(config), config.training
        if start:
            model.set_weights(load_model(start).get_weights())
        loss = fitting.fit(
            model,
            lessons,
            steps=keys.float_steps,
            batch_frames=keys.batch_frames,
            learning_rate=keys.learning_rate,
            seed=seed,
            checkpoints=work / "float",
            losses=[Misfit(simulated.blurring(config))],
            weight_decay=WEIGHT_DECAY,
        )
    # The factors are small corrections, so rounding them needs no training of its own.
    for name in FLOAT_FILE, QUANTIZED_FILE:
        copy = build_model(config, quantized=name == QUANTIZED_FILE)
        copy.set_weights(model.get_weights())
        copy.save(folder / name)
    return {"backend": keras.backend.backend(), "device": device, "float_loss": loss}


def estimator(model: Path) -> Estimator:
    """A function from frames, as `Trial`s or as `Evidence`, to what the core would make of each."""
    from .model import predict_from

    def estimates(frames: Sequence[Any]) -> list[Estimate]:
        factors = predict_from(model, [network_inputs(f.matrix, f.counters) for f in frames])
        return [
            frame.sums.corrected(rows * (frame.counters["counted"] >= FEWEST_PULSES))
            for frame, rows in zip(frames, factors, strict=True)
        ]

    return estimates


def unlike_sources(config: Config) -> dict[str, np.ndarray]:
    low = simulated.lowest_share(config)
    spectra = {
        "one line": ([(0.3, 0.9)], 0.2, 0.5),
        "small pulses": ([(1.7 * low, 0.3), (3 * low, 0.2), (0.35, 0.05)], 0.4, 3 * low),
        "a line at the threshold": ([(0.9 * low, 0.25), (2.5 * low, 0.3), (0.3, 0.2)], 0.4, 0.1),
        "a line on a sum peak": ([(0.2, 0.5), (0.4, 0.05), (0.52, 0.1)], 0.5, 0.2),
    }
    return {name: simulated.spectrum_of(config, *keys, low / 2) for name, keys in spectra.items()}


def judge(config: Config, pulses: Library | None, model: Path, rate: float, seed: int) -> Verdict:
    """Both methods on sources that the network has not seen, and the error that each leaves."""
    repeats, blur = max(config.training.frames // 80, 1), simulated.blurring(config)
    tests = [
        (name, Source(shares, share * rate))
        for name, shares in unlike_sources(config).items()
        for share in TEST_RATES
    ]
    given = [source for _, source in tests for _ in range(repeats)]
    made, rows = list(simulated.trials(config, pulses, given, [seed, 1])), []
    results: dict[str, list[tuple[np.ndarray, ...]]] = {"classical": [], "network": []}
    for index, (name, source) in enumerate(tests):
        if not (frames := list(filter(None, made[index * repeats :][:repeats]))):
            continue
        truth = np.sum([frame.truth for frame in frames], axis=0)
        rows.append({"source": name, "rate_cps": round(source.rate / config.sample_period_s)})
        for method, estimates in ("classical", classical), ("network", estimator(model)):
            counts, variance = np.sum(estimates(frames), axis=0)
            results[method].append((counts, variance, truth))
            rows[-1][method] = round(simulated.misplaced(counts, truth, blur), 4)
    if not rows:
        return Verdict(False, [], {})
    ours, theirs = (np.array([row[m] for row in rows]) for m in ("network", "classical"))
    better, even = np.mean(ours / theirs.clip(1e-4)) <= WORTH_IT, (ours - theirs).max() <= MOST_LOSS
    leftover = {method: asdict(_leftover(config, found)) for method, found in results.items()}
    obstacle = "on one of them it loses" if better and not even else ""
    return Verdict(bool(better and even), rows, leftover, obstacle)


def _leftover(config: Config, results: Sequence[tuple[np.ndarray, ...]]) -> Leftover:
    """The likeliest shares, given the errors of regions of several widths."""
    from scipy.optimize import minimize

    places, lowest = (np.arange(BINS) + 0.5) / BINS, simulated.lowest_share(config)
    regions = (
        np.hstack(
            [  # with soft edges, so that it hardly matters on which side of one a pulse is read
                np.clip(1.5 - 2 * np.abs(places[:, None] * count - np.arange(count) - 0.5), 0, 1)
                for count in (8, 32, 128)
            ]
        )
        * (places > lowest)[:, None]
    )
    sizes = [parts(config, counts, variance) for counts, variance, _ in results]
    errors = np.array([counts - truth for counts, _, truth in results]) @ regions
    # The truth is that of these very pulses, so only the lost ones and the terms add noise.
    noise = np.array([(v - t).clip(0.1 * v) for _, v, t in results]) @ regions**2 + 10

    def misfit(logs: np.ndarray) -> float:
        spectra = (Spectrum(size[0], None, bias=np.exp(logs) @ size) for size in sizes)
        variance = noise + np.array([s.systematic**2 for s in spectra]) @ regions**2
        return float(np.sum(errors**2 / variance + np.log(variance)))

    bounds = np.log([(1e-3, 0.3), (1e-3, 0.3), (1e-3, 0.3), (1e-2, 3), (1e-3, 3)])
    best = minimize(misfit, bounds.mean(axis=1), bounds=bounds, method="L-BFGS-B").x
    return Leftover(*(float(f"{share:.2g}") for share in np.exp(best)))

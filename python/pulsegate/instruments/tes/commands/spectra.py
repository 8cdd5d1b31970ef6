"""The summed spectrum of the good pulses: as results come, or from the files that hold them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files import off
from pulsegate.files.inputs import Source
from pulsegate.files.spectra import Spectrum, write_spectra

from ..energy import Calibration

ENERGY_COEFFICIENT, GOOD_COEFFICIENT = 6, 4  # of an OFF record

_LEAST_BINS, _MOST_BINS = 2000, 1 << 18  # up to the highest line, and in all


@dataclass
class EnergyHistogram:
    """From 0 up to the highest energy so far. The last of `_MOST_BINS` takes all beyond it."""

    bin_ev: float
    counts: np.ndarray = field(default_factory=lambda: np.zeros(1, int))

    @classmethod
    def suiting(cls, calibrations: Sequence[Calibration | None], name: str) -> "EnergyHistogram":
        lines = [line.energies_ev[0] for own in calibrations if own for line in own.lines]
        if not lines:
            raise PulsegateError(f"{name} has no energy calibration: train it with --line")
        return cls(10 ** np.floor(np.log10(max(lines) / _LEAST_BINS)))

    def add(self, energies_ev: np.ndarray) -> None:
        bins = (energies_ev[energies_ev >= 0] / self.bin_ev).clip(max=_MOST_BINS - 1).astype(int)
        self.add_counts(np.bincount(bins))

    def add_counts(self, counts: np.ndarray) -> None:
        self.counts = np.pad(self.counts, (0, max(len(counts) - len(self.counts), 0)))
        self.counts[: len(counts)] += counts

    @property
    def edges_ev(self) -> np.ndarray:
        return np.arange(len(self.counts) + 1) * self.bin_ev


def with_spectrum(
    path: Path,
    histogram: EnergyHistogram,
    inputs: Sequence[Source],
    others: Sequence[Path | None],
    fill: Callable[[], dict[str, object]],
) -> dict[str, object]:
    """The summary of `fill`, which is called once `path` is known to be writable."""
    if path.resolve() in (other.resolve() for other in others if other):
        raise PulsegateError(f"the spectrum and the tags cannot both go to {path}")
    summary: dict[str, object] = {}

    def filled() -> Iterator[Spectrum]:
        summary.update(fill())
        live_s, real_s = (summary.get(name) for name in ("live_time_s", "real_time_s"))
        yield Spectrum(histogram.counts, histogram.edges_ev / 1000, live_s, real_s)  # type: ignore[arg-type]

    write_spectra(path, filled(), summed=True, inputs=inputs)
    return summary | {"spectrum_counts": int(histogram.counts.sum())}


def good_energies(result: Path) -> np.ndarray:
    """In a file that `run` wrote for one channel. There are none if that had no calibration."""
    if result.suffix == off.SUFFIX:
        columns = off.read_coefficients(result).T
        if len(columns) <= ENERGY_COEFFICIENT:
            return np.zeros(0)
        return columns[ENERGY_COEFFICIENT, columns[GOOD_COEFFICIENT] == 1]
    with result.open() as file:
        names = file.readline().strip().split(",")
        if "energy_ev" not in names:
            return np.zeros(0)
        wanted = names.index("good"), names.index("energy_ev")
        good, energy_ev = np.loadtxt(file, delimiter=",", usecols=wanted, ndmin=2).T
    return energy_ev[good == 1]

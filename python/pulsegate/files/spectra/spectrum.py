"""Counts in channels, with their energies, times and variance where those are known."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pulsegate.errors import PulsegateError

UNCALIBRATED = "the spectrum has no energy calibration"
NOT_POISSON = "The counts are estimates, and are not Poisson."
COMMON_PARTS = 16  # a bias is taken to be common to one of so many parts of a spectrum


@dataclass(frozen=True, eq=False)
class Spectrum:
    counts: np.ndarray  # an estimate's may be fractional or negative
    edges_kev: np.ndarray | None  # rising, and one more than the counts; None if uncalibrated
    live_time_s: float | None = None
    real_time_s: float | None = None
    name: str = ""
    columns: Mapping[str, object] = field(default_factory=dict)  # for the table of frames
    variance: np.ndarray | None = None  # of each channel, where counts are not Poisson
    left_out: bool = False  # a frame that adds real time to a sum, and no counts or live time
    bias: np.ndarray | None = None  # the size of the error that a correction leaves; it adds up
    sharpened: np.ndarray | None = None  # the counts with narrower lines

    @property
    def systematic(self) -> np.ndarray:
        """What `bias` adds to each channel's sigma, such that a region's add in quadrature."""
        if self.bias is None:
            return np.zeros(len(self.counts))
        at, reach = np.arange(len(self.bias)), len(self.bias) // COMMON_PARTS // 2
        below = np.append(0, np.cumsum(self.bias))
        around = below[(at + reach + 1).clip(max=len(at))] - below[(at - reach).clip(0)]
        return np.sqrt(np.abs(self.bias * around))

    @property
    def total_variance(self) -> np.ndarray | None:
        return None if self.variance is None else self.variance + self.systematic**2

    def calibration(self) -> np.ndarray:
        """The edges, for a use that cannot do without them."""
        if self.edges_kev is None:
            raise PulsegateError(UNCALIBRATED)
        return self.edges_kev

    @property
    def centres_kev(self) -> np.ndarray:
        edges = self.calibration()
        return (edges[:-1] + edges[1:]) / 2

    @property
    def polynomial_kev(self) -> np.ndarray | None:
        """The coefficients that give a channel's lower edge from its number, if three can."""
        edges, channels = self.calibration(), np.arange(len(self.counts) + 1)
        width = (edges[-1] - edges[0]) / channels[-1]

        def error(terms: np.ndarray) -> float:
            return np.abs(np.polynomial.polynomial.polyval(channels, terms) - edges).max() / width

        if error(line := np.array([edges[0], width, 0.0])) < 1e-6:
            return line
        parabola = np.polynomial.polynomial.polyfit(channels, edges, 2)
        return parabola if error(parabola) < 0.1 else None

    def __add__(self, other: "Spectrum") -> "Spectrum":
        """Two measurements, one after the other, in the first's channels."""
        real_time_s = _add_times(self.real_time_s, other.real_time_s)
        if self.left_out or other.left_out:
            return replace(other if self.left_out else self, real_time_s=real_time_s)
        variance = None
        if self.variance is not None or other.variance is not None:
            own, its = (s.counts if s.variance is None else s.variance for s in (self, other))
            variance = own + self._in_own_channels(replace(other, counts=its))

        def added(own: np.ndarray | None, its: np.ndarray | None) -> np.ndarray | None:
            if own is None or its is None:
                return None
            return own + self._in_own_channels(replace(other, counts=its))

        return Spectrum(
            self.counts + self._in_own_channels(other),
            self.edges_kev,
            _add_times(self.live_time_s, other.live_time_s),
            real_time_s,
            self.name,
            variance=variance,
            bias=added(self.bias, other.bias),
            sharpened=added(self.sharpened, other.sharpened),
        )

    def _in_own_channels(self, other: "Spectrum") -> np.ndarray:
        same = np.array_equal(np.asarray(self.edges_kev), np.asarray(other.edges_kev))
        if same and len(self.counts) == len(other.counts):
            return other.counts.astype(float)
        return rebin(other, self.calibration())


def _add_times(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second


def rebin(spectrum: Spectrum, edges_kev: np.ndarray) -> np.ndarray:
    """Counts between new edges: each channel's are shared by overlap, so none inside are lost."""
    below = np.concatenate([[0.0], np.cumsum(spectrum.counts, dtype=float)])
    return np.diff(np.interp(edges_kev, spectrum.calibration(), below))

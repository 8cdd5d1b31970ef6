"""Counts in calibrated channels."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

UNCALIBRATED = "the spectrum has no energy calibration"


@dataclass(frozen=True, eq=False)
class Spectrum:
    counts: np.ndarray
    edges_kev: np.ndarray  # rising; one more than there are counts
    live_time_s: float | None = None
    real_time_s: float | None = None
    name: str = ""
    columns: Mapping[str, object] = field(default_factory=dict)  # for the table of frames

    @property
    def centres_kev(self) -> np.ndarray:
        return (self.edges_kev[:-1] + self.edges_kev[1:]) / 2

    @property
    def polynomial_kev(self) -> np.ndarray | None:
        """The coefficients that give a channel's lower edge from its number, if three can."""
        edges, channels = self.edges_kev, np.arange(len(self.edges_kev))
        width = (edges[-1] - edges[0]) / channels[-1]

        def error(terms: np.ndarray) -> float:
            return np.abs(np.polynomial.polynomial.polyval(channels, terms) - edges).max() / width

        if error(line := np.array([edges[0], width, 0.0])) < 1e-6:
            return line
        parabola = np.polynomial.polynomial.polyfit(channels, edges, 2)
        return parabola if error(parabola) < 0.1 else None

    def __add__(self, other: "Spectrum") -> "Spectrum":
        """Two measurements as one, in the first's channels."""
        same = np.array_equal(self.edges_kev, other.edges_kev)
        counts = other.counts if same else rebin(other, self.edges_kev)
        return Spectrum(
            np.add(self.counts, counts, dtype=float),
            self.edges_kev,
            _add_times(self.live_time_s, other.live_time_s),
            _add_times(self.real_time_s, other.real_time_s),
            self.name,
        )


def _add_times(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second


def rebin(spectrum: Spectrum, edges_kev: np.ndarray) -> np.ndarray:
    """Counts between new edges: each channel's are shared by overlap, so none inside are lost."""
    below = np.concatenate([[0.0], np.cumsum(spectrum.counts, dtype=float)])
    return np.diff(np.interp(edges_kev, spectrum.edges_kev, below))

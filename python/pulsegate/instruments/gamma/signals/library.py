"""A detector's own pulses, kept by `train --data`, from which streams of any rate are added up."""

import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numba
import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError

from ..config import Config

LIBRARY_FILE = "pulses.npz"
_CHOICES = 32  # a pulse takes the shape of one of so many, the nearest that are no smaller


@dataclass(frozen=True)
class Library:
    """Currents after the pole-zero, of pulses that the energy filter reads as 1."""

    heads: np.ndarray  # the first samples of each pulse
    heights: np.ndarray  # in codes, ascending
    tail: np.ndarray  # the rest, which is the mean pulse's
    lead: int  # samples from a head's start to its pulse's time

    @property
    def samples(self) -> int:
        return self.heads.shape[1] + len(self.tail)

    @property
    def choices(self) -> int:
        return min(_CHOICES, len(self.heights) // 12 + 1)

    @property
    def largest(self) -> float:
        """A pulse above this height is made by scaling up a smaller one, and its noise with it."""
        return float(self.heights[-self.choices])

    def add(
        self, current: np.ndarray, starts: np.ndarray, heights: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Scaling a pulse down keeps its own noise small."""
        choices = self.choices
        first = np.searchsorted(self.heights, heights).clip(max=len(self.heights) - choices)
        shapes = first + rng.integers(choices, size=len(first))
        _add(current, self.heads, self.tail, shapes, starts, heights.astype(np.float32))

    def save(self, folder: Path) -> None:
        np.savez(folder / LIBRARY_FILE, **asdict(self))


def library_of(design: Design[Config]) -> Library | None:
    """None for a design whose `readout` alone says what its pulses are."""
    if not design.learned.get("own_pulses"):
        return None
    assert design.folder
    path = design.folder / LIBRARY_FILE
    try:
        with np.load(path) as stored:
            return Library(stored["heads"], stored["heights"], stored["tail"], int(stored["lead"]))
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise PulsegateError(f"{path} is damaged: train the design again") from error


@numba.njit(cache=True, nogil=True, fastmath=True)
def _add(
    current: np.ndarray,
    heads: np.ndarray,
    tail: np.ndarray,
    shapes: np.ndarray,
    starts: np.ndarray,
    heights: np.ndarray,
) -> None:
    for k in range(len(starts)):
        window, head, height = current[starts[k] :], heads[shapes[k]], heights[k]
        for n in range(len(head)):
            window[n] += height * head[n]
        window = window[len(head) :]
        for n in range(len(tail)):
            window[n] += height * tail[n]

"""How a record is cut into blocks: short ones around the trigger, and long ones far from it."""

import heapq
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

BLOCKS = 64

_LEAD = 4  # the shortest blocks begin this many samples before the trigger
_NEAR = 8.0  # a block's length grows with its distance from the trigger plus this
_EVEN_AFTER, _EVEN_BEFORE = 8.0, 4.8  # a second pulse can be anywhere, so some blocks go evenly
_BEFORE = 0.35  # how much less the samples just before the trigger matter than those after it


@dataclass(frozen=True)
class Layout:
    """All that a core's hardware depends on. Designs of one layout can share a core."""

    samples: int
    presamples: int
    signed: bool = False

    @cached_property
    def lengths(self) -> np.ndarray:
        """Powers of two, so that the firmware takes a block's mean by a shift."""
        anchor = max(self.presamples - _LEAD, 0)
        sizes = [*_powers_in(anchor)[::-1], *_powers_in(self.samples - anchor)]
        starts = np.cumsum([0, *sizes]).tolist()
        heap = [self._ranked(*block) for block in zip(starts, sizes, strict=False)]
        heapq.heapify(heap)
        while len(heap) < BLOCKS:
            _, start, length = heapq.heappop(heap)
            for half in (start, start + length // 2):
                heapq.heappush(heap, self._ranked(half, length // 2))
        return np.array([length for *_, length in sorted(heap, key=lambda block: block[1])])

    @property
    def ends(self) -> np.ndarray:
        return np.cumsum(self.lengths)

    @property
    def starts(self) -> np.ndarray:
        return self.ends - self.lengths

    @property
    def centres(self) -> np.ndarray:
        return self.starts + (self.lengths - 1) / 2

    @property
    def identity(self) -> int:
        """Starts the checksum of a load, so that a core refuses the weights of another layout."""
        return zlib.crc32(np.array([self.signed, self.presamples, *self.lengths], "<i4").tobytes())

    @cached_property
    def split(self) -> int:
        """The first block that may hold some of the pulse. There is at least one before it."""
        return max(int(np.searchsorted(self.starts, self.presamples - _LEAD)), 1)

    def means(self, records: np.ndarray) -> np.ndarray:
        """Each block's mean, along the last axis."""
        return np.add.reduceat(records, self.starts, axis=-1, dtype=np.float64) / self.lengths

    def spread(self, blocks: np.ndarray) -> np.ndarray:
        """Each block's value, once for each of its samples."""
        return np.repeat(blocks, self.lengths, axis=-1)

    def _ranked(self, start: int, length: int) -> tuple[float, int, int]:
        """The block that most needs splitting sorts first."""
        distance = start + length / 2 - self.presamples
        near = 1 / (_NEAR + distance) if distance > -_LEAD else _BEFORE / (_NEAR - distance)
        even = (_EVEN_AFTER if distance > 0 else _EVEN_BEFORE) / self.samples
        return -length * (near + even) * (length > 2), start, length


def _powers_in(number: int) -> list[int]:
    return [1 << bit for bit in range(number.bit_length()) if number >> bit & 1]

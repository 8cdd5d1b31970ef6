"""Several samples a beat: how many, and the words that hold them, as in sample_beats.hpp."""

from dataclasses import dataclass

import numpy as np

from pulsegate.firmware.beats import side_by_side
from pulsegate.firmware.core import Core, Word

from ..config import Config
from ..settings import MOST_LANES

CPU_LANES = 32


@dataclass(frozen=True)
class Beats:
    """The word of each stream between the kernels that work on every sample."""

    lanes: int = 1

    @classmethod
    def of(cls, core: Core, config: Config) -> "Beats":
        """The lanes change no result, and a CPU is fastest with more than an FPGA has."""
        return cls(CPU_LANES if core.emulation else config.samples_per_beat)

    @property
    def for_cpu(self) -> bool:
        return self.lanes > MOST_LANES

    @property
    def levels(self) -> Word:
        return self._word(18 * self.lanes + 1)

    @property
    def corrected(self) -> Word:
        return self._word(35 * self.lanes + 9, arrays=2)

    @property
    def probes(self) -> Word:
        return self._word(20 * self.lanes + 2)

    def segments(self, slots: int) -> Word:
        return self._word(31 * slots + (self.lanes // 2 + 1).bit_length())

    def in_frame(self, config: Config) -> int:
        return -(-config.frame_samples // self.lanes)

    def _word(self, packed_bits: int, arrays: int = 1) -> Word:
        return Word(32 * self.lanes * arrays + 511 if self.for_cpu else packed_bits)


def lanes_of(core: Core) -> int:
    return core.stream("samples").word.bits // 16


def sample_beats(core: Core, frames: np.ndarray) -> np.ndarray:
    return as_beats(frames, lanes_of(core))


def as_beats(frames: np.ndarray, lanes: int) -> np.ndarray:
    """The beats of `samples` for a frame of codes, or for each row of them.

    Codes that do not fill a last beat are left out, except by the widest beats, whose core ignores
    what fills that beat up.
    """
    codes = np.asarray(frames)
    if codes.itemsize != 2:
        codes = codes.astype(np.int16)
    if lanes == CPU_LANES and (missing := -codes.shape[-1] % lanes):
        codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, missing)])
    return side_by_side(codes[..., : codes.shape[-1] // lanes * lanes], lanes)

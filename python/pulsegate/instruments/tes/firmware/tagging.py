"""The natively compiled firmware, applied to records."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from pulsegate.designs import Design
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.packets import decode

from ..config import Config
from ..settings import Settings
from .core import build_core

CHUNK_SAMPLES = 1 << 20


@dataclass(frozen=True)
class Tags:
    score: np.ndarray
    good: np.ndarray
    flags: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Tags"]) -> "Tags":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


@dataclass(frozen=True)
class NetworkStreams:
    """The codes that enter and leave the autoencoder, and enter the filters: a row a record."""

    normalised: np.ndarray
    outputs: np.ndarray
    blocks: np.ndarray | None
    by_name: dict[str, np.ndarray]  # every stream of the core, flat


class FirmwareTagger:
    """Bit-exact with the RTL. Records do not affect each other, so threads can share one."""

    def __init__(self, design: Design[Config]) -> None:
        self.settings = Settings.of(design)
        self.core = build_core(design, emulation=True)
        self.emulator = Emulator(self.core)

    def tag(self, codes: np.ndarray) -> Tags:
        run = self.emulator.run(
            {"samples": codes}, last=codes.shape[1], settings={"results_lossless": 1}
        )
        packets = decode(self.core.stream("results"), run.streams["results"])
        score = packets["score"] * self.settings.score_step
        return Tags(score, packets["good"].astype(bool), packets["flags"])

    def streams(self, codes: np.ndarray) -> NetworkStreams:
        residual = next(kernel for kernel in self.core.kernels if kernel.name == "residual")
        taps = [*residual.inputs, *residual.outputs[2:]]
        streams = self.emulator.run({"samples": codes}, last=codes.shape[1], taps=True).streams
        normalised, outputs, *blocks = (streams[s.name].reshape(-1, s.item_beats) for s in taps)
        return NetworkStreams(normalised, outputs, blocks[0] if blocks else None, streams)

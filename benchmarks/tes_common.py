"""What the TES benchmarks share: the recordings, and training a design on an array."""

from pathlib import Path

import numpy as np

from pulsegate.designs import Design, load_design
from pulsegate.instruments.tes.config import Config
from pulsegate.instruments.tes.firmware.tagging import FirmwareTagger
from pulsegate.instruments.tes.training.train import train
from pulsegate.instruments.tes.verification.agreement import FloatTagger
from tes_baselines import Scorer

PAGE = "tes-physics.md"
RECORDINGS = {
    "regress_chan3": "tes/mass/regression/regress_chan3.ljh",
    "regress_chan1": "tes/mass/regression/regress_chan1.ljh",
    "nsls2 chan1": "tes/mass/nsls2_2024/20240405_run0001_chan1.ljh",
}


def tes_design(name: str | Path) -> Design[Config]:
    return load_design(name, lambda _: Config)


def trained_scorers(name: str, pulses: np.ndarray, scratch: Path) -> dict[str, Scorer]:
    """A built-in design trained on these records: its firmware's score, and its float model's."""
    data = scratch / f"{name}.npy"
    np.save(data, _codes(pulses))
    train(tes_design(name), [data], scratch / name)
    design = tes_design(scratch / name)
    firmware, reference = FirmwareTagger(design), FloatTagger(design)
    return {
        f"`{name}`, firmware": lambda x: firmware.tag(_codes(x)).score,
        f"`{name}`, float": lambda x: reference.scores(_codes(x)),
    }


def _codes(pulses: np.ndarray) -> np.ndarray:
    return pulses.clip(0, 65535).astype(np.uint16)

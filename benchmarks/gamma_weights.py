"""Trains the built-in designs that hold the U-Net again: `python gamma_weights.py [NAME...]`."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import pulsegate
from doc_tables import ROOT

sys.path.insert(0, str(ROOT / "tests"))
from support.detectors import DRIFT_DETECTOR, Detector, scintillator

IODIDE = scintillator("NaI", "photomultiplier")
# A drift detector leaves the network little to mend, and that takes more frames to learn.
LONGER = {"frames": 2400, "steps": 2500}
FILES = "config.yaml", "trained.json", "float.keras", "quantized.keras", "pulses.npz"


def learn(
    detector: Detector, cps: float, samples: int, top_kev: float, folder: Path, **budget: Any
) -> Path:
    """The design that `train gamma --data` makes of a recording at this rate."""
    np.save(folder / "low_rate.npy", detector.record(cps, samples).codes)
    (folder / "low_rate.npy.yaml").write_text(f"sample_rate_hz: {1e9 / detector.sample_ns}")
    lines = [122.06, 661.66] if detector.light else [1.74, 5.899]
    data, out = folder / "low_rate.npy", folder / "design"
    pulsegate.train("gamma", data=data, line=lines, full_scale=top_kev, out=out, **budget)
    return out


def from_its_keys(name: str, folder: Path) -> Path:
    pulsegate.train(name, fresh=True, out=folder / "design")
    return folder / "design"


DESIGNS = {
    "gamma-nai": lambda folder: learn(IODIDE, 3e4, 20_000_000, 3072, folder),
    "gamma-sdd": lambda folder: learn(DRIFT_DETECTOR, 5e4, 14_000_000, 20.48, folder, **LONGER),
    "gamma-labr3": lambda folder: from_its_keys("gamma-labr3", folder),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or DESIGNS:
        with tempfile.TemporaryDirectory() as scratch:
            trained = DESIGNS[name](Path(scratch))
            for file in filter(Path.exists, map(trained.joinpath, FILES)):
                shutil.copy(file, ROOT / "firmware_configs" / "weights" / name)

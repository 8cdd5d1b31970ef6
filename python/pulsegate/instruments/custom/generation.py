"""`generate`: random inputs for a user's own model."""

from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.output import atomic_file
from pulsegate.network.inputs import as_data, random_values

from .config import Config
from .firmware import Firmware


def generate(design: Design[Config], out: Path, *, seed: int = 0, records: int = 100) -> None:
    if out.suffix.lower() not in (".npy", ".npz", ""):
        raise PulsegateError(f"{out}: inputs are written as NumPy arrays; name it .npy or .npz")
    with atomic_file(out) as path, path.open("wb") as file:
        network = Firmware.of(design).network
        values = as_data(network, random_values(network.inputs, records, seed))
        if len(values) == 1:
            np.save(file, values[0])
        else:
            np.savez(file, *values)

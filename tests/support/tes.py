"""Designs and records for the TES tests."""

from dataclasses import replace

import numpy as np

from pulsegate.designs import load_design
from pulsegate.instruments.tes.config import Config, Generator
from pulsegate.instruments.tes.signals.simulator import Detector


def tes_design(name="tes", **sections):
    """A design with these sections of its config replaced."""
    design = load_design(name, lambda _: Config)
    keys = design.config.model_dump(exclude_unset=True) | sections
    return replace(design, config=Config(**keys))


def simulate(count, seed=1, **keys):
    return Detector(Generator(**keys)).records(count, np.random.default_rng(seed))


def saved(folder, codes, name="records.npy"):
    np.save(folder / name, codes)
    return folder / name

"""Designs and records for the TES tests."""

import csv
from pathlib import Path

import numpy as np

import tes_common
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.signals.simulator import Detector

# The built-in `tes` of the first release, as it was stored.
FORMAT_1 = Path(__file__).parents[1] / "tes" / "designs" / "format-1"


def tes_design(name="tes", **sections):
    return tes_common.tes_design(name, **sections)


def simulate(count, seed=1, **keys):
    return Detector(Generator(**keys)).records(count, np.random.default_rng(seed))


def saved(folder, codes, name="records.npy"):
    np.save(folder / name, codes)
    return folder / name


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))

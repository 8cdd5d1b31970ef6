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


def photon_trace(times, energies_ev, frames, seed=0):
    """The built-in design's detector, with these photons."""
    detector, rng = Detector(Generator()), np.random.default_rng(seed)
    energies_ev = np.broadcast_to(np.array(energies_ev, float), len(times))
    photons = detector.photons(np.zeros(len(times), int), np.array(times, float), energies_ev, rng)
    [signal] = detector.signal(photons, np.zeros(1), frames)
    noise = detector.coloured(rng.standard_normal(frames + frames % 2, np.float32))[:frames]
    return tes_common.as_codes(6000 + signal + noise)

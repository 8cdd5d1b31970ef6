"""What the TES benchmarks share: the recordings, and training a design on an array."""

import tempfile
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from doc_tables import data_folder
from pulsegate.designs import Design, load_design
from pulsegate.files.recordings import open_recording, write_ljh
from pulsegate.instruments.tes.config import Config, Generator
from pulsegate.instruments.tes.firmware.tagging import FirmwareTagger, Tags
from pulsegate.instruments.tes.signals.records import goes_negative
from pulsegate.instruments.tes.signals.simulator import Detector
from pulsegate.instruments.tes.training.train import train
from tes_baselines import mass_cuts

# Each recording's pulses and its noise, in the folder of data.
RECORDINGS = {
    "regress_chan3": ("regression/regress_chan3.ljh", "20181018/20181018_144325_chan3.noi"),
    "regress_chan1": ("regression/regress_chan1.ljh", "regression/regress_noise_chan1.ljh"),
    "nsls2 chan1": (
        "nsls2_2024/20240405_run0001_chan1.ljh",
        "nsls2_2024/20240405_run0000_chan1.ljh",
    ),
}
# The records of regress_chan3 that have a second pulse on their rising edge.
RISING_EDGE_RECORDS = [76, 251, 383, 765, 768, 1132, 1146]
# The keys of generated detectors.
DETECTORS: dict[str, dict[str, Any]] = {
    "default": {},
    "fast and quiet": {"record_samples": 512, "noise_codes": 3, "saturation_ev": 40_000},
    "slow and saturating": {
        "rise_share": 1 / 80, "decay_share": 1 / 8, "saturation_ev": 16_000,
        "position_spread": 0.1, "noise_codes": 10,
    },
}  # fmt: skip
FWHM_PER_SIGMA = 2.3548
MANGANESE_EV = 5898.75
DENSE = {"kind": "dense"}  # as a config's `model`


@dataclass(frozen=True)
class Channel:
    """Positive-going records of pulses, and of noise."""

    pulses: np.ndarray
    noise: np.ndarray
    presamples: int

    @classmethod
    def recorded(cls, data: Path, name: str) -> "Channel":
        recordings = [open_recording(data / "tes/mass" / file) for file in RECORDINGS[name]]
        pulses, noise = (recording.codes() for recording in recordings)
        pulses, noise = (~pulses, ~noise) if goes_negative(pulses) else (pulses, noise)
        return cls(pulses.astype(float), noise.astype(float), recordings[0].presamples or 0)

    @classmethod
    def generated(cls, records: int, seed: int = 0, **keys: object) -> "Channel":
        detector, rng = Detector(Generator.model_validate(keys)), np.random.default_rng(seed)
        pulses = detector.records(records, rng).codes.astype(float)
        return cls(pulses, np.rint(6000.0 + detector.noise(records, rng)), detector.presamples)

    @property
    def quiet(self) -> int:
        return self.presamples - 3  # the trigger may fire a little late

    @cached_property
    def clean(self) -> np.ndarray:
        """Which records pass the MASS cuts at 8 sigma."""
        return mass_cuts(self.pulses, self.quiet)(self.pulses) < 8

    @cached_property
    def peaks(self) -> np.ndarray:
        return self.pulses.max(1) - self.pulses[:, : self.quiet].mean(1)


@cache
def recordings() -> dict[str, Channel]:
    """From the folder that $PULSEGATE_DATA names."""
    return {name: Channel.recorded(data_folder(), name) for name in RECORDINGS}


def tes_design(name: str | Path, **sections: object) -> Design[Config]:
    """A design with these sections of its config replaced."""
    design = load_design(name, lambda _: Config)
    keys = design.config.model_dump(exclude_unset=True) | sections
    return replace(design, config=Config.model_validate(keys))


class Trained:
    """A built-in design, trained on these records."""

    def __init__(
        self,
        pulses: np.ndarray,
        presamples: int,
        name: str = "tes",
        noise: np.ndarray | None = None,
        **sections: object,
    ) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name, "design")
        data, quiet = (self.folder.with_name(file) for file in ("pulses.ljh", "noise.npy"))
        write_ljh(data, as_codes(pulses), presamples=presamples, sample_period_s=1e-5)
        if noise is not None:
            np.save(quiet, as_codes(noise))
        design = tes_design(name, **sections)
        train(design, [data], self.folder, noise=None if noise is None else quiet)
        self.design = tes_design(self.folder)

    @cached_property
    def firmware(self) -> FirmwareTagger:
        return FirmwareTagger(self.design)

    def tag(self, pulses: np.ndarray) -> Tags:
        return self.firmware.tag(as_codes(pulses))

    def scores(self, pulses: np.ndarray) -> np.ndarray:
        """A record that is graded for its second pulse has the highest."""
        tags = self.tag(pulses)
        return np.where(tags.fields.get("grade", 0), np.finfo(np.float32).max, tags.score)

    def kept(self, pulses: np.ndarray) -> float:
        return float(self.tag(pulses).whole.mean())


def unsaturated(detector: Detector, heights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Pulses of these heights in codes, all with the shape of a small one."""
    small = detector.pulses(np.full(len(starts) + 1, 200.0), np.r_[starts, detector.presamples])
    return np.reshape(heights, (-1, 1)) * small[:-1] / small[-1].max()


def generated_line(
    energy_ev: float, count: int = 300, bath: float = 0, seed: int = 7, **keys: object
) -> np.ndarray:
    """Clean records of one energy. `bath` is about the share of the gain that has been lost."""
    detector, rng = Detector(Generator.model_validate(keys)), np.random.default_rng(seed)
    starts = detector.presamples + rng.random(count)
    photons = detector.photons(np.arange(count), starts, np.full(count, energy_ev), rng)
    return 6000 + detector.signal(photons, np.full(count, bath)) + detector.noise(count, rng)


def busy_line(rate: float, count: int, seed: int) -> np.ndarray:
    """Records of one energy, among so many other pulses in a record's length."""
    detector, rng = Detector(Generator()), np.random.default_rng(seed)
    others = np.repeat(np.arange(count), rng.poisson(2 * rate, count))
    times = detector.samples * rng.uniform(-1, 1, len(others))
    times = np.r_[detector.presamples + rng.random(count), times]
    energies = np.full(len(times), MANGANESE_EV)
    photons = detector.photons(np.r_[np.arange(count), others], times, energies, rng)
    return 6000 + detector.signal(photons, np.zeros(count)) + detector.noise(count, rng)


def as_codes(pulses: np.ndarray) -> np.ndarray:
    return np.rint(pulses).clip(0, 65535).astype(np.uint16)


def core_fwhm(values: np.ndarray) -> float:
    """That of a Gaussian with the same quartiles."""
    return float(FWHM_PER_SIGMA * np.ptp(np.quantile(values, [0.25, 0.75])) / 1.349)

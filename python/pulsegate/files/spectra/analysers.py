"""Multichannel analysers' formats, read by Sandia's SpecUtils."""

import tempfile
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError

from .n42 import checked_n42
from .spe import checked_spe
from .spectrum import UNCALIBRATED, Spectrum

# A suffix, and SpecUtils's parser for it.
ANALYSER_FORMATS = {
    ".spe": "SpeIaea",
    ".n42": "N42_2012",
    ".xml": "N42_2012",
    ".chn": "Chn",
    ".cnf": "Cnf",
    ".spc": "Spc",
}
# In text, SpecUtils skips what is not a number, which shifts or drops the channels after it.
_CHECKS = {"SpeIaea": checked_spe, "N42_2012": checked_n42}


def read_analyser_file(path: Path) -> Spectrum:
    import SpecUtils

    file, kind = SpecUtils.SpecFile(), ANALYSER_FORMATS[path.suffix.lower()]
    content = path.read_bytes()
    try:
        with tempfile.NamedTemporaryFile() as copy:
            copy.write(_CHECKS[kind](content) if kind in _CHECKS else content)
            copy.flush()
            file.loadFile(copy.name, getattr(SpecUtils.ParserType, kind))
    except RuntimeError as error:
        raise PulsegateError(f"not a readable {path.suffix[1:].upper()} spectrum") from error
    spectra = [entry for entry in file.measurements() if entry.numGammaChannels() > 1]
    beside = ("Background", "Calibration", "IntrinsicActivity")
    spectra = [entry for entry in spectra if entry.sourceType().name not in beside] or spectra
    if not spectra:
        raise PulsegateError("the file holds no gamma spectrum")
    return reduce(add, (_from_measurement(entry, path.stem) for entry in spectra))


def _from_measurement(entry: Any, name: str) -> Spectrum:
    # SpecUtils makes up a 0 to 3 MeV scale where a file has none.
    invented = ("UnspecifiedUsingDefaultPolynomial", "InvalidEquationType")
    if entry.energyCalibrationModel().name in invented:
        raise PulsegateError(UNCALIBRATED)
    if entry.channelEnergies() == list(range(entry.numGammaChannels() + 1)):
        raise PulsegateError(
            f"{UNCALIBRATED}, only an analyser's default of 1 keV a channel from 0. "
            "If that is right, save it with the columns energy_kev,counts"
        )
    return Spectrum(
        np.array(entry.gammaCounts()),
        np.array(entry.channelEnergies()),
        entry.liveTime() or None,
        entry.realTime() or None,
        name,
    )

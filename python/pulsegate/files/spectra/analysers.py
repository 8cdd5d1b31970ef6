"""Multichannel analysers' formats, read by Sandia's SpecUtils."""

import tempfile
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError

from .n42 import VARIANCE_REMARK, checked_n42
from .numbers import require_numbers
from .spe import checked_spe
from .spectrum import Spectrum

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
    # SpecUtils makes up a 0 to 3 MeV scale where a file has none, and analysers 1 keV a channel.
    invented = ("UnspecifiedUsingDefaultPolynomial", "InvalidEquationType")
    counts, edges_kev = np.array(entry.gammaCounts()), np.array(entry.channelEnergies())
    default = np.array_equal(edges_kev, np.arange(len(counts) + 1))
    return Spectrum(
        counts,
        None if default or entry.energyCalibrationModel().name in invented else edges_kev,
        entry.liveTime() or None,
        entry.realTime() or None,
        name,
        variance=_variance(entry.remarks(), len(counts)),
    )


def _variance(remarks: list[str], channels: int) -> np.ndarray | None:
    for remark in remarks:
        if remark.startswith(VARIANCE_REMARK):
            numbers = remark.removeprefix(VARIANCE_REMARK)
            require_numbers(numbers.encode(), "variance")
            if len(variance := np.array(numbers.split(), float)) != channels:
                raise PulsegateError(f"it has {len(variance)} variances for {channels} channels")
            return variance
    return None

"""A spectrum file of any format, and a folder of them."""

from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import user_file

from .analysers import ANALYSER_FORMATS, read_analyser_file
from .iec import read_iec
from .spectrum import UNCALIBRATED, Spectrum

_AMPTEK = ".mca"  # SpecUtils ignores its calibration, and takes its GAIN code for keV a channel
SPECTRUM_SUFFIXES = (*ANALYSER_FORMATS, ".iec", _AMPTEK)  # of files that hold nothing else
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_NOT_SPECTRA = ("readme", "license", "licence", "sources", "notes")
MAX_FILE_BYTES = 1 << 30


def read_spectrum(path: str | Path, *, need_calibration: bool = True) -> Spectrum:
    """A file's own channels, negative counts kept. Several measurements or frames are summed."""
    path = Path(path)
    with user_file(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise PulsegateError("too large for a spectrum: the limit is 1 GiB")
        if path.suffix.lower() == _AMPTEK:
            raise PulsegateError("Amptek's MCA is not read: save it as the CSV energy_kev,counts")
        if path.suffix.lower() in ANALYSER_FORMATS:
            spectrum = read_analyser_file(path)
        elif path.suffix.lower() == ".iec":
            spectrum = read_iec(path)
        else:
            from .columns import read_columns  # slow to import, and `run` has no use for it

            spectrum = read_columns(path)
        if not np.isfinite(spectrum.counts).all():
            raise PulsegateError("its counts include NaN or infinity")
        edges = spectrum.edges_kev
        if edges is None and need_calibration:
            raise PulsegateError(
                f"{UNCALIBRATED}, or only an analyser's default of 1 keV a channel from 0: "
                "save it with the columns energy_kev,counts"
            )
        if edges is not None and not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
            raise PulsegateError("its calibration does not rise from channel to channel")
    return spectrum


def read_library(folder: str | Path) -> dict[str, Spectrum]:
    """Every spectrum in a folder, by its file's name: without the suffix, unless that clashes."""
    folder = Path(folder)
    if not folder.is_dir():
        raise PulsegateError(f"{folder} is not a folder of spectra")
    files = [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in (*SPECTRUM_SUFFIXES, *_TEXT_SUFFIXES)
        and not file.name.lower().startswith((".", "~$", *_NOT_SPECTRA))
        and not file.name.endswith(".frames.csv")
    ]
    if not files:
        raise PulsegateError(f"{folder} holds no spectra (such as CSV, SPE, N42, CHN or CNF)")
    stems = [file.stem for file in files]
    library = {}
    for file in files:
        spectrum = read_spectrum(file)
        if not (spectrum.counts > 0).any():
            raise PulsegateError(f"{file}: the spectrum has no counts")
        library[file.stem if stems.count(file.stem) == 1 else file.name] = spectrum
    return library

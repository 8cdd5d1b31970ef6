"""Energy spectra: reading, rebinning and writing."""

from .reading import SPECTRUM_SUFFIXES, read_library, read_spectrum
from .spectrum import Spectrum, rebin
from .writing import flagged_file, frames_table_of, spectra_columns, write_spectra

__all__ = [
    "SPECTRUM_SUFFIXES",
    "Spectrum",
    "flagged_file",
    "frames_table_of",
    "read_library",
    "read_spectrum",
    "rebin",
    "spectra_columns",
    "write_spectra",
]

"""IEC 1455, which SpecUtils lacks. becquerel reads it, and is an extra: it is slow to import."""

import io
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError

from .spectrum import Spectrum


def read_iec(path: Path) -> Spectrum:
    try:
        from becquerel.parsers import BecquerelParserError, iec1455
    except ImportError as error:
        raise PulsegateError("IEC files need becquerel: pip install 'pulsegate[iec]'") from error
    try:
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            data, calibration = iec1455.read(path)
    except (BecquerelParserError, ValueError, OverflowError) as error:
        raise PulsegateError(f"not a readable IEC spectrum: {error}".strip()) from error
    channels = np.arange(len(data["counts"]) + 1)
    edges = None if calibration is None else calibration(channels)
    edges = None if edges is None or np.array_equal(edges, channels) else edges
    counts = np.array(data["counts"], float)
    return Spectrum(counts, edges, data["livetime"], data["realtime"], path.stem)

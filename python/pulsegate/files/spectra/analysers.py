"""Multichannel analysers' formats, read by Sandia's SpecUtils."""

import re
import tempfile
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import defaultdict
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.spooling import writing_temporary
from pulsegate.files.text import decoded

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
    ".pcf": "Pcf",
}
_DEEPEST_XML = 200
_MARKUP = re.compile(
    rb"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:]]>|\Z)|<\?.*?(?:\?>|\Z)"
    rb"""|<(?P<tag>(?!!)(?:[^>"']++|"[^"]*+"?|'[^']*+'?)*+)""",
    re.DOTALL,
)


def _checked_radiacode(content: bytes) -> bytes:
    if not re.search(rb"</ResultDataFile\s*>", content):
        raise PulsegateError("the file is cut off: its XML does not end")
    for tag, item in ((b"DataPoint", "count"), (b"Coefficient", "coefficient")):
        cells = re.findall(rb"<%b\s*/?>([^<]*)" % tag, content)
        require_numbers(b" ".join(cell.strip() or b"empty" for cell in cells), item)
    return content


def _refuse_deep_xml(content: bytes) -> None:
    """SpecUtils's parser recurses, and would overflow the stack."""
    depth = 0
    for markup in _MARKUP.finditer(content):
        if markup["tag"] and not markup["tag"].endswith(b"/"):
            depth = max(0, depth + (-1 if markup["tag"].startswith(b"/") else 1))
            if depth > _DEEPEST_XML:
                raise PulsegateError(f"its XML is nested over {_DEEPEST_XML} deep: it is damaged")


# In text, SpecUtils skips what is not a number, which shifts or drops the channels after it.
_CHECKS = {"SpeIaea": checked_spe, "N42_2012": checked_n42, "RadiaCode": _checked_radiacode}
_CHN_HEADER_BYTES = 32


def read_analyser_file(path: Path) -> Spectrum:
    import SpecUtils

    file, kind = SpecUtils.SpecFile(), ANALYSER_FORMATS[path.suffix.lower()]
    content = path.read_bytes()
    if kind in _CHECKS:
        if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):  # which SpecUtils cannot read
            content = decoded(content).encode()
        kind = "RadiaCode" if b"<ResultDataFile" in content else kind
        if kind != "SpeIaea":
            _refuse_deep_xml(content)
        content = _CHECKS[kind](content)
    try:
        with writing_temporary(), tempfile.NamedTemporaryFile() as copy:
            copy.write(content)
            copy.flush()
            file.loadFile(copy.name, getattr(SpecUtils.ParserType, kind))
    except RuntimeError as error:
        raise PulsegateError(f"not a readable {path.suffix[1:].upper()} spectrum") from error
    entries = [entry for entry in file.measurements() if entry.numGammaChannels() > 1]
    beside = ("Background", "Calibration", "IntrinsicActivity")
    entries = [entry for entry in entries if entry.sourceType().name not in beside] or entries
    entries = [entry for entry in entries if not entry.derivedDataProperties()] or entries
    if not entries:
        raise PulsegateError("the file holds no gamma spectrum")
    samples: dict[int, dict[str, Spectrum]] = defaultdict(dict)
    for entry in entries:
        # A detector's counts may be given again under a second calibration.
        detector = entry.detectorName().partition("_intercal_")[0]
        samples[entry.sampleNumber()].setdefault(detector, _from_measurement(entry, path.stem))
    spectrum = reduce(add, (_at_once([*detectors.values()]) for detectors in samples.values()))
    if kind == "Chn":  # SpecUtils zeroes two channels at each end
        counts = np.frombuffer(content, "<u4", len(spectrum.counts), _CHN_HEADER_BYTES)
        return replace(spectrum, counts=counts.astype(float))
    return spectrum


def _at_once(spectra: list[Spectrum]) -> Spectrum:
    """Detectors that counted side by side: their counts add, and their times do not."""
    total = reduce(add, spectra)
    live_s, real_s = (
        time and time / len(spectra) for time in (total.live_time_s, total.real_time_s)
    )
    return replace(total, live_time_s=live_s, real_time_s=real_s)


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

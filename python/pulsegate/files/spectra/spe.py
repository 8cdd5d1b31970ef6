"""The IAEA's SPE: one spectrum of whole counts."""

import re
from datetime import datetime

import numpy as np

from pulsegate.errors import PulsegateError

from .numbers import number_list, require_numbers
from .spectrum import NOT_POISSON, Spectrum


def checked_spe(content: bytes) -> bytes:
    """With each count in its place, and without the titles and decimal commas SpecUtils refuses."""
    data = re.search(rb"\$DATA:\s+(\d{1,18})\s+(\d{1,18})([^$]*)", content, re.IGNORECASE)
    if not data:
        return content
    first, last, counts = int(data[1]), int(data[2]), data[3].replace(b",", b" ")
    if first > 1:  # SpecUtils would calibrate it as channel 0
        raise PulsegateError(f"its counts begin at channel {first}: save the whole spectrum")
    require_numbers(counts, "channel")
    found = len(counts.split())
    # Some writers state the number of channels, which is even, in place of the last one's.
    if found != last - first + 1 and (found != last - first or found % 2):
        raise PulsegateError(
            f"the header claims {last - first + 1} channels, and the file has {found}"
        )
    before, after = content[content.index(b"$") : data.start()], content[data.end() :]
    return data[0].join(re.sub(rb"(?<=\d),(?=\d)", b".", part) for part in (before, after))


def spe_text(spectrum: Spectrum, date: datetime) -> str:
    counts = _whole_counts(spectrum.counts)
    lines = ["$SPEC_ID:", "pulsegate"]
    if spectrum.variance is not None:
        lines += ["$SPEC_REM:", f"{NOT_POISSON} CSV and N42 output hold their variance."]
    lines += [
        *("$DATE_MEA:", f"{date:%m/%d/%Y %H:%M:%S}"),
        *("$MEAS_TIM:", f"{spectrum.live_time_s or 0:.9f} {spectrum.real_time_s or 0:.9f}"),
        *("$DATA:", f"0 {len(counts) - 1}", *map(str, counts.tolist())),
    ]
    if spectrum.edges_kev is not None:
        terms = spectrum.polynomial_kev
        if terms is None:
            raise PulsegateError("SPE needs a linear or quadratic calibration: write N42 or CSV")
        lines += ["$ENER_FIT:", number_list(terms[:2])]
        lines += ["$MCA_CAL:", "3", f"{number_list(terms)} keV"]
    return "\r\n".join(lines) + "\r\n"


def _whole_counts(counts: np.ndarray) -> np.ndarray:
    """Whole counts of zero or more, with the areas kept.

    An area is a difference of the running sum, so that is what is approximated: by the rising
    curve whose greatest distance from it is least. Clipping would add counts instead.
    """
    below = np.concatenate([[0.0], np.cumsum(counts, dtype=float)])
    rising = (np.maximum.accumulate(below) + np.minimum.accumulate(below[::-1])[::-1]) / 2
    rising[[0, -1]] = below[[0, -1]]
    return np.diff(np.rint(rising.clip(0, max(below[-1], 0)))).astype(np.int64)

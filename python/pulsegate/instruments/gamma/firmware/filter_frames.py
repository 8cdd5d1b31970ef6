"""What a core with filters reports of a frame, in the user's units."""

import math
from collections.abc import Mapping

import numpy as np

from pulsegate.firmware.core import Core
from pulsegate.firmware.dsp.reference import CURRENT_BITS, CURRENT_FRACTION, LEAK_FRACTION
from pulsegate.firmware.packets import decode

from .. import filter_settings as fixed
from ..config import Config
from .frames import Frame

_AS_THEY_ARE = ("idle_samples", "clipped", "resets", "piled_segments", "line_inside", "line_beside")


def frames_in(config: Config, core: Core, beats: np.ndarray) -> list[Frame]:
    """A frame for each packet of the `results` port."""
    packets = decode(core.stream("results"), beats)
    spectra = packets.pop("spectrum") / 2**fixed.SPECTRUM_FRACTION
    return [
        _frame(config, {name: int(values[i]) for name, values in packets.items()}, spectrum)
        for i, spectrum in enumerate(spectra)
    ]


def _frame(config: Config, counters: Mapping[str, int], spectrum: np.ndarray) -> Frame:
    counts, live = spectrum[::2], counters["live_samples"]
    overflow = (counters["overflow"] - counters["overflow_pairs"]) / 2**fixed.TALLY_FRACTION
    leakage = (counters["leakage"] - 2 ** (CURRENT_BITS - 1)) / 2**CURRENT_FRACTION
    columns: dict[str, object] = {
        "isolated_pulses": counters["counted"],
        "overflow_counts": overflow,
        "gain": round(counters["gain_in_use"] / fixed.settings(config).gain, 6),
        "leakage_codes": round(leakage, 6),
    }
    if leak := counters["leak_in_use"] / 2**LEAK_FRACTION:
        columns["decay_samples"] = float(f"{-1 / math.log1p(-leak):.6g}")
    return Frame(
        counts=counts,
        variance=spectrum[1::2],
        samples=counters["samples"],
        live_samples=live,
        rate=max(float(counts.sum()) + overflow, 0) / (live or math.inf),
        overflow=overflow,
        flags=tuple(flag for flag in fixed.FLAGS if counters[flag]),
        columns=columns | {name: counters[name] for name in (*_AS_THEY_ARE, *fixed.FLAGS)},
    )

"""What ends `run` and `compare` on a folder of channels: the results for the array as a whole."""

import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.files import off
from pulsegate.files.output import atomic_folder, is_ours
from pulsegate.files.reports import REPORT_FILES, Page

from ..config import Config
from ..settings import Settings
from .report import show_spectrum
from .spectra import EnergyHistogram, good_energies, with_spectrum

_STALE = "stale"
_LINE_KEYS = ("line", "line_ev", "fwhm_ev")


def finish_run(
    design: Design[Config], results: Sequence[Path], spectrum: Path | None
) -> dict[str, object]:
    _set_earlier_channels_aside(results)
    if spectrum is None:
        return {}
    histogram = EnergyHistogram.suiting([Settings.of(design).learned.calibration], design.name)

    def fill() -> dict[str, object]:
        for result in results:
            histogram.add(good_energies(result))
        return {}

    return with_spectrum(spectrum, histogram, [], results, fill)


def _set_earlier_channels_aside(results: Sequence[Path]) -> None:
    """OFF readers open every NAME_chanN.off as one run."""
    runs = {result.with_name(re.sub(r"_chan\d+(?=\.off$)", "", result.name)) for result in results}
    there = {file for run in runs - {*results} for file in off.files_of_run(run)}
    for file in sorted(there - {*results}):
        if is_ours(file):
            (file.parent / _STALE).mkdir(exist_ok=True)
            file.replace(file.parent / _STALE / file.name)
        else:
            logging.getLogger("pulsegate").warning("%s is not of this run, and has its name", file)


def sum_reports(results: Sequence[Path], out: Path) -> dict[str, object]:
    """If channels are calibrated, write a page with their summed spectrum and each one's line."""
    each = {result.name: json.loads((result / REPORT_FILES[1]).read_bytes()) for result in results}
    spectra = [own["spectrum"] for own in each.values() if "spectrum" in own]
    with atomic_folder(out, "compare-array", writes=REPORT_FILES) as folder:
        if not spectra:  # an earlier run's page goes
            return {}
        histogram = EnergyHistogram(max(own["bin_ev"] for own in spectra))
        for own in spectra:
            bins = np.arange(len(own["counts"])) // round(histogram.bin_ev / own["bin_ev"])
            histogram.add_counts(np.bincount(bins, own["counts"]).astype(int))
        measured = sorted(
            (own for own in each.values() if "fwhm_ev" in own), key=lambda own: own["fwhm_ev"]
        )
        median = {key: measured[len(measured) // 2][key] for key in _LINE_KEYS if measured}
        passed = sum(own["passed"] for own in each.values())
        page = Page(
            "TES array: spectrum and resolution",
            passed=passed == len(each),
            verdict=f"The firmware agrees with the float model in {passed} of {len(each)} "
            "channels. The line's figures are those of the channel with the median width.",
        )
        show_spectrum(page, histogram, median)
        page.section("Channels")
        page.table([
            {"Channel": name, "Good": own["good"], "Line": own.get("line"),
             "At (eV)": own.get("line_ev"), "FWHM (eV)": own.get("fwhm_ev")}
            for name, own in each.items()
        ])  # fmt: skip
        summary = {
            "spectrum_counts": int(histogram.counts.sum()),
            **{f"median_{k}": median[k] for k in median if k != "line"},
        }
        page.write(folder, summary)
    return summary

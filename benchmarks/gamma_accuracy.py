"""One frame's spectrum against the truth: on unseen sources, and in the paper's tests."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

import gamma_protocol as protocol
from doc_tables import DOCS, data_folder, publish_tables
from gamma_protocol import PAGE, PAPER, Trial, at, best_classical, kl_mse, mean, pair
from pulsegate.designs import Design
from pulsegate.files.reports.figures import styled_figure
from pulsegate.instruments.gamma import metrics
from pulsegate.instruments.gamma.commands.report import bin_width
from pulsegate.instruments.gamma.config import Config
from pulsegate.instruments.gamma.metrics import kl, mse
from pulsegate.instruments.gamma.signals.sources import load_library

BUDGET = {"frames": 5000, "steps": 16000}
FRAMES = 2  # of each source at each rate
RATES = (0.001, 0.01, *PAPER)
OTHER_DETECTORS = ("irrad_spectroscopy", "radiacode-tools")
# Each line of the paper's Table 4, with its peak errors in keV at those rates.
TABLE4_RATES = (0.055, 0.105, 0.135, 0.175, 0.245, 0.295)
TABLE4 = {
    ("Co-60", 1173.24): (0.073, 0.019, 0.014, 0.023, 0.159, 0.587),
    ("Co-60", 1332.50): (0.076, 0.016, 0.013, 0.018, 0.163, 0.521),
    ("Cs-137", 31.80): (0.004, 0.009, 0.028, 0.023, 0.046, 0.158),
    ("Cs-137", 661.66): (0.032, 0.002, 0.029, 0.040, 0.099, 0.355),
    ("Am-241", 59.54): (0.042, 0.014, 0.004, 0.004, 0.001, 0.077),
}

Row = dict[str, object]


@cache
def built_in_trials() -> list[Trial]:
    design = protocol.load("gamma")
    spectra = protocol.table3_spectra(data_folder(), design.config)
    return protocol.trials(design, spectra, RATES, FRAMES)


def with_library() -> Design[Config]:
    library = data_folder() / protocol.LIBRARY
    return protocol.trained("gamma-library", protocol.load("gamma"), library=library, **BUDGET)


def unseen(_: Path) -> list[Row]:
    """KL / MSE of `sharpened` in units of 1e-7, the mean over 13 measured sources that the built-in
    weights never saw: from the Open Gamma Project, SiLab at the University of Bonn and Chris
    Kuethe's radiacode-tools. KL is 0.5 x sum((p - q) ln((p + 1e-6) / (q + 1e-6))).
    """
    design, spectra = protocol.load("gamma"), data_folder() / "spectra"
    others = protocol.paper_spectra(spectra / "opengamma/unseen") | {
        f"{folder}/{name}": spectrum
        for folder in OTHER_DETECTORS
        for name, spectrum in load_library(spectra / folder, design.config).items()
    }
    results = protocol.trials(design, others, RATES, 1)
    return [classical_row(at(results, rate)) for rate in RATES]


def builtin(_: Path) -> list[Row]:
    """The same for the ten sources of the paper's Table 3, with two frames of each."""
    return [classical_row(at(built_in_trials(), rate)) for rate in RATES]


def table3(_: Path) -> list[Row]:
    """The paper's Table 3, after `train gamma --library` on its 23 spectra. Those are under the
    GPL-3.0, so neither they nor that model are shipped. Only MSE is strictly comparable with the
    paper's.
    """
    design = with_library()
    spectra = protocol.table3_spectra(data_folder(), design.config)
    results = protocol.trials(design, spectra, PAPER, FRAMES)
    plot(built_in_trials(), results)
    rows = [table3_row(rate, at(results, rate), PAPER[rate]) for rate in PAPER]
    return [*rows, table3_row("Mean", results, np.mean(list(PAPER.values()), axis=0))]


def table3_row(rate: object, results: list[Trial], paper: Iterable[float]) -> Row:
    return {
        "Rate": rate,
        "Fixed point": kl_mse(results),
        "Float": kl_mse(results, "float"),
        "Network alone": kl_mse(results, "network"),
        "The paper's U-Net": pair(*paper),
    }


def classical_row(results: list[Trial]) -> Row:
    return {
        "Rate": results[0].rate,
        "pulsegate": kl_mse(results),
        "Network alone": kl_mse(results, "network"),
        "Best classical": pair(*(best_classical(results, f) for f in (kl, mse))),
        "Uncorrected": kl_mse(results, "uncorrected"),
        "Worst rate error": f"{protocol.rate_error(results):.1%}",
    }


def table4(_: Path) -> list[Row]:
    """The paper's Table 4, with that model: our mean absolute error of the centroid in keV, (the
    paper's), and our FWHM in bins of 1.63 keV.
    """
    design, library = with_library(), protocol.paper_spectra(data_folder() / protocol.LIBRARY)
    width = bin_width(design.config)
    results = protocol.trials(design, {n: library[n] for n, _ in TABLE4}, TABLE4_RATES, FRAMES)
    rows: list[Row] = [{"Rate": rate} for rate in TABLE4_RATES]
    for (source, line_kev), paper_errors in TABLE4.items():
        for row, rate, paper in zip(rows, TABLE4_RATES, paper_errors, strict=True):
            peaks = [
                metrics.peak(trial.truth, trial.spectra["fixed"], int(line_kev / width), width)
                for trial in at(results, rate)
                if trial.source == source
            ]
            error = np.mean([abs(peak.error_kev) for peak in peaks])
            fwhm = np.mean([peak.fwhm_bins for peak in peaks])
            heading = f"{source} {line_kev:g} keV (true FWHM {peaks[0].true_fwhm_bins:.2f})"
            row[heading] = f"{error:.3f} ({paper:.3f}), {fwhm:.2f}"
    return rows


def plot(builtin: list[Trial], library: list[Trial]) -> None:
    shown = next(t for t in at(builtin, 0.215) if t.source == "Ba-133+Eu-152")
    energy = (np.arange(len(shown.truth)) + 0.5) * 1666 / len(shown.truth)
    with styled_figure(6.5) as figure:
        axes = figure.subplot_mosaic([["spectrum", "spectrum"], ["KL", "MSE"]])
        for label, counts, style in (
            ("uncorrected", shown.spectra["uncorrected"], {"color": "0.75"}),
            ("truth", shown.truth, {"color": "black", "linewidth": 1.8}),
            ("built-in weights, fixed point", shown.spectra["fixed"], {"color": "C1"}),
        ):
            shares = metrics.normalise(counts)
            axes["spectrum"].semilogy(energy, np.maximum(shares, 1e-7), label=label, **style)
        axes["spectrum"].set(xlabel="energy (keV)", ylabel="share of counts", ylim=(5e-6, 0.3))
        axes["spectrum"].set(
            title=f"{shown.source}: one 0.2 s frame at 2.15 million pulses a second"
        )
        axes["spectrum"].legend(ncols=3)
        for i, (name, metric) in enumerate((("KL", kl), ("MSE", mse))):
            for label, colour, values in (
                (
                    "uncorrected",
                    "0.6",
                    [mean(at(builtin, r), metric, "uncorrected") for r in PAPER],
                ),
                ("best classical", "C2", [best_classical(at(builtin, r), metric) for r in PAPER]),
                ("the paper's U-Net", "C3", [PAPER[r][i] for r in PAPER]),
                ("built-in weights", "C1", [mean(at(builtin, r), metric) for r in PAPER]),
                ("trained with the library", "C0", [mean(at(library, r), metric) for r in PAPER]),
            ):
                axes[name].semilogy(list(PAPER), values, "o-", color=colour, label=label)
            unit = " (1e-7)" if name == "MSE" else ""
            axes[name].set(xlabel="pulses a sample", ylabel=f"mean {name}{unit}")
        figure.legend(*axes["KL"].get_legend_handles_labels(), loc="outside lower center", ncols=5)
        figure.savefig(DOCS / "img" / "gamma-accuracy.png")


TABLES = {"unseen": unseen, "builtin": builtin, "table3": table3, "table4": table4}

if __name__ == "__main__":
    publish_tables(PAGE, TABLES)

"""The spectrometer against the paper, on unseen sources and at low rates."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import gamma_protocol as protocol
from doc_tables import DOCS, publish, verdict
from gamma_protocol import PAGE, PAPER, Trial, at, best_classical, cells, kl_mse, mean, pair
from pulsegate.designs import Design
from pulsegate.files.reports.figures import styled_figure
from pulsegate.instruments.gamma import metrics
from pulsegate.instruments.gamma.config import Config
from pulsegate.instruments.gamma.firmware.emulation import front_end
from pulsegate.instruments.gamma.metrics import kl, mse
from pulsegate.instruments.gamma.signals.detector import detector_of
from pulsegate.instruments.gamma.signals.sources import load_library
from pulsegate.instruments.gamma.training.dataset import make_frames

BUDGET = {"frames": 6000, "steps": 20000}
FRAMES = 3  # of each source at each rate
LOW_RATES = (0.001, 0.003, 0.01, 0.03, 0.05)
RAW_METHODS = ("uncorrected", "short-cut", "inversion")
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


def main() -> None:
    data = protocol.data_folder(__doc__)
    builtin = protocol.load("gamma")
    library = protocol.trained("gamma-library", builtin, library=data / protocol.LIBRARY, **BUDGET)
    config, rates = builtin.config, (*LOW_RATES, *PAPER)
    table3 = protocol.table3_spectra(data, config)
    unseen = protocol.paper_spectra(data / "spectra/opengamma/unseen")
    others = {
        f"{folder}/{name}": spectrum
        for folder in OTHER_DETECTORS
        for name, spectrum in load_library(data / "spectra" / folder, config).items()
    }

    library_table3 = protocol.trials(library, table3, PAPER, FRAMES)
    library_unseen = protocol.trials(library, unseen, rates, FRAMES)
    builtin_table3 = protocol.trials(builtin, table3, rates, FRAMES)
    never_seen = {
        "library": library_unseen + protocol.trials(library, others, rates, 1),
        "built-in": builtin_table3 + protocol.trials(builtin, unseen | others, rates, 1),
    }

    headline = targets(library_table3, library_unseen, builtin_table3, never_seen)
    publish(PAGE, "targets", headline + timings(builtin, library))
    publish(PAGE, "table3", [table3_row(at(library_table3, rate)) for rate in PAPER])
    publish(PAGE, "unseen", [classical_row(at(library_unseen, rate)) for rate in rates])
    publish(PAGE, "builtin", [classical_row(at(builtin_table3, rate)) for rate in rates])
    publish(PAGE, "lines", [lines_row(never_seen, library_table3, rate) for rate in rates])
    publish(PAGE, "table4", table4(library, data))
    plot(builtin_table3, library_table3)


def targets(
    table3: list[Trial], unseen: list[Trial], builtin: list[Trial], others: dict[str, list[Trial]]
) -> list[Row]:
    def row(test: str, target: float, measured: Sequence[float], digits: int = 3) -> Row:
        fixed, floating = (*(f"{value:.{digits}f}" for value in measured), "")[:2]
        met = verdict(measured[0] <= target)
        return {"Test": test, "At most": target, "Fixed point": fixed, "Float": floating, "": met}

    def classical(results: list[Trial], metric: protocol.Metric) -> list[float]:
        by_rate = [at(results, rate) for rate in PAPER]
        return [max(mean(r, metric, m) / best_classical(r, metric) for r in by_rate) for m in both]

    both, metric_pair = ("fixed", "float"), (kl, mse)
    paper = [
        max(
            mean(at(table3, r), f, m) / PAPER[r][i]
            for r in PAPER
            for i, f in enumerate(metric_pair)
        )
        for m in both
    ]
    low = [at(results, rate) for results in (unseen, builtin) for rate in LOW_RATES]
    uncorrected = [
        max(mean(r, f, m) / mean(r, f, "uncorrected") for r in low for f in metric_pair)
        for m in both
    ]
    drift = max(
        abs(mean(r, f) / mean(r, f, "float") - 1)
        for r in (table3, unseen, builtin)
        for f in metric_pair
    )
    never_seen = [trial for results in others.values() for trial in results]
    fast = [trial for trial in never_seen + table3 if trial.rate >= 0.05]
    lines = protocol.false_lines(never_seen)
    medians = [float(np.median(cells(table3, mse, m))) for m in both]
    return [
        row("Table 3, mean MSE (paper 29.5)", 14.7, [mean(table3, mse, m) for m in both], 2),
        row("Table 3, median MSE (paper 1.83)", 1.8, medians, 2),
        row("Table 3, mean KL (paper 0.218)", 0.07, [mean(table3, kl, m) for m in both]),
        row("Table 3, KL or MSE over the paper's, worst rate", 1, paper, 2),
        row("Unseen spectra, KL over best classical, worst rate", 0.5, classical(unseen, kl), 2),
        row("Built-in, KL over best classical, worst rate", 0.5, classical(builtin, kl), 2),
        row("Built-in, MSE over best classical, worst rate", 0.5, classical(builtin, mse), 2),
        row("Rates 0.001 to 0.05, KL or MSE over uncorrected, worst rate", 1, uncorrected, 2),
        row(f"False lines in {len(never_seen)} frames of unseen sources", 0, [lines], 0),
        row(
            f"Rate error in %, worst of {len(fast)} frames", 5, [100 * protocol.rate_error(fast)], 1
        ),
        row("Fixed point against float in %, mean KL or MSE", 10, [100 * drift], 1),
    ]


def timings(builtin: Design[Config], library: Design[Config]) -> list[Row]:
    config, count = builtin.config, 300
    config = config.model_copy(
        update={"training": config.training.model_copy(update={"frames": count})}
    )
    histograms, started = front_end(config), time.process_time()
    make_frames(config, detector_of(builtin), histograms, {}, seed=0)
    simulation = (time.process_time() - started) * 10_000 / count / 60
    from_scratch, tuned = (design.provenance["cpu_seconds"] / 60 for design in (builtin, library))
    return [
        {
            "Test": test,
            "At most": most,
            "Fixed point": f"{got:.0f}",
            "Float": "",
            "": verdict(got <= most),
        }
        for test, most, got in (
            ("CPU minutes to train the library model, data included", 60, tuned),
            ("CPU minutes to train the built-in weights that it starts from", 60, from_scratch),
            (f"CPU minutes to simulate 10,000 frames, from {count}", 10, simulation),
        )
    ]


def table3_row(results: list[Trial]) -> Row:
    return {
        "Rate": results[0].rate,
        "Fixed point": kl_mse(results),
        "Float": kl_mse(results, "float"),
        "The paper's U-Net": pair(*PAPER[results[0].rate]),
    }


def classical_row(results: list[Trial]) -> Row:
    return {
        "Rate": results[0].rate,
        "Fixed point": kl_mse(results),
        "Float": kl_mse(results, "float"),
        "Uncorrected": kl_mse(results, "uncorrected"),
        "Best classical, raw view": pair(
            *(best_classical(results, f, RAW_METHODS) for f in (kl, mse))
        ),
        "Best classical, either view": pair(*(best_classical(results, f) for f in (kl, mse))),
    }


def lines_row(never_seen: dict[str, list[Trial]], table3: list[Trial], rate: float) -> Row:
    row: Row = {"Rate": rate}
    for name, results in never_seen.items():
        found = at(results, rate)
        seen = at(table3, rate) if name == "library" else []
        row[f"False lines, {name}"] = f"{protocol.false_lines(found)} in {len(found)} frames"
        row[f"Worst rate error, {name}"] = f"{protocol.rate_error(found + seen):.1%}"
    return row


def table4(design: Design[Config], data: Path) -> list[Row]:
    library, width = protocol.paper_spectra(data / protocol.LIBRARY), design.config.kev_per_bin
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


if __name__ == "__main__":
    main()

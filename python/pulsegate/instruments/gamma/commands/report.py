"""The page that `compare` writes for the spectrometer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import numpy as np

from pulsegate.designs import Design
from pulsegate.files.reports import Page

from ..config import Config
from ..firmware.frames import Frame
from ..signals.streams import SampleStream
from .generation import Truth
from .running import describe_flags

FIXED, FLOAT, UNCORRECTED = "fixed point", "float", "uncorrected"
SHARPENED = "sharpened"
_LINES: Mapping[str, Mapping[str, Any]] = {
    FIXED: {"color": "tab:blue", "zorder": 4},
    FLOAT: {"color": "tab:orange", "linewidth": 2.2, "zorder": 3},
    SHARPENED: {"color": "tab:cyan", "linewidth": 0.9, "zorder": 5},
    UNCORRECTED: {"color": "tab:red", "linewidth": 0.7},
}
_ZOOMED_PEAKS = 3
_OTHER_COLOURS = ("tab:green", "tab:purple", "tab:brown", "tab:pink", "tab:olive")


@dataclass
class Comparison:
    """One stream's results, summed over its frames or listed by frame."""

    stream: SampleStream
    truth: Truth | None
    spectra: dict[str, np.ndarray] = field(default_factory=dict)
    variance: np.ndarray = field(default_factory=lambda: np.zeros(1))
    matrices: list[np.ndarray] = field(default_factory=list)
    kl: list[float] = field(default_factory=list)  # of fixed point from float
    rate_gaps: list[float] = field(default_factory=list)
    flagged: dict[str, list[int]] = field(default_factory=dict)  # frame numbers, by flag
    frames: int = 0
    live_samples: int = 0
    estimated_pulses: float = 0.0
    overflow: float = 0.0
    isolated: int = 0
    clipped: int = 0
    front_end_fault: str | None = None

    @property
    def true_counts(self) -> np.ndarray | None:
        return self.truth.rate * self.live_samples * self.truth.spectrum if self.truth else None

    def add(self, frame: Frame, spectra: Mapping[str, np.ndarray], left_out: bool) -> None:
        for flag in frame.flags:
            self.flagged.setdefault(flag, []).append(self.frames)
        kept = int(not left_out)
        for name, counts in spectra.items():
            self.spectra[name] = self.spectra.get(name, 0) + kept * counts
        assert frame.variance is not None
        self.variance = self.variance + kept * frame.variance
        totals = self.matrices or [np.zeros_like(view.matrix) for view in frame.views]
        self.matrices = [t + kept * v.matrix for t, v in zip(totals, frame.views, strict=True)]
        self.frames += 1
        self.live_samples += kept * frame.live_samples
        self.estimated_pulses += kept * frame.estimated_rate * frame.live_samples
        self.overflow += kept * frame.overflow
        self.isolated += kept * frame.views[-1].isolated
        self.clipped += frame.views[-1].clipped


def bin_width(config: Config) -> float:
    return config.kev_per_bin or 1.0


def _unit(config: Config) -> str:
    return "keV" if config.kev_per_bin else "channels"


def report_page(
    design: Design[Config], comparisons: Sequence[Comparison], summary: Mapping[str, Any]
) -> Page:
    config = design.config
    page = Page(
        "Gamma spectrometer: float against fixed point",
        passed=summary["passed"],
        verdict=_verdict(config, comparisons, summary),
    )
    unit = _unit(config)
    frame_s = config.frame_samples * config.sample_period_s
    page.facts(
        {
            "Design": design.name,
            "Frame": f"{config.frame_samples:,} samples, {frame_s:.4g} s",
            f"Bin width ({unit})": bin_width(config),
        }
    )
    page.text(
        "Fixed point is the firmware, bit for bit; float is NumPy with the model before "
        "quantization. The "
        "verdict says whether those two agree, not whether they match the source. KL (symmetric, "
        "in nats) and MSE compare spectra normalised to sum 1; for both, lower is better."
    )
    if len(comparisons) > 1:
        page.table([_overview(*pair) for pair in zip(comparisons, summary["streams"], strict=True)])
    for comparison, figures in zip(comparisons, summary["streams"], strict=True):
        page.section(comparison.stream.name)
        page.facts(_facts(comparison, figures))
        _plot_spectra(page, config, comparison)
        if peaks := figures["methods"][FIXED]["peaks"]:
            _plot_peaks(page, config, comparison, peaks)
        _tabulate(page, config, figures)
        _plot_matrices(page, config, comparison)
        if len(comparison.kl) > 1:
            _plot_frames(page, config, comparison)
    return page


def _verdict(config: Config, comparisons: Sequence[Comparison], summary: Mapping[str, Any]) -> str:
    for c in comparisons:
        if c.front_end_fault:
            return f"{c.stream.name}: the firmware differs from NumPy: {c.front_end_fault}."
    frames = f"the worst of {summary['frames']:,} frames" if summary["frames"] > 1 else "one frame"
    return (
        f"In {frames}, fixed point differs from float by a KL of "
        f"{summary['worst_spectrum_kl']:.2g} (tolerance {config.tolerance.spectrum_kl:g}) and by "
        f"{summary['worst_rate_fraction']:.2%} in rate "
        f"(tolerance {100 * config.tolerance.rate_fraction:g}%)."
    )


def _overview(comparison: Comparison, figures: Mapping[str, Any]) -> dict[str, Any]:
    stream, methods = comparison.stream, figures["methods"]
    return {
        "Stream": stream.name,
        "Estimated rate (counts/s)": figures["estimated_rate_per_sample"] / stream.sample_period_s,
        "Worst KL, fixed point from float": max(comparison.kl),
        **{
            f"KL from the truth, {name}": methods[name]["kl"] if comparison.truth else None
            for name in (FIXED, UNCORRECTED)
        },
    }


def _facts(comparison: Comparison, figures: Mapping[str, Any]) -> dict[str, Any]:
    stream = comparison.stream

    def rate(per_sample: float) -> str:
        return f"{per_sample / stream.sample_period_s:,.0f} counts/s ({per_sample:.4g} a sample)"

    return {
        "Frames": figures["frames"],
        **({"Flagged": describe_flags(comparison.flagged)} if comparison.flagged else {}),
        "Live time (s)": figures["live_time_s"],
        "Estimated rate": rate(figures["estimated_rate_per_sample"]),
        **({"True rate": rate(comparison.truth.rate)} if comparison.truth else {}),
        "Pulses above full scale": round(comparison.overflow),
        "Isolated pulses": comparison.isolated,
        "Clipped samples": comparison.clipped,
    }


def _plot_spectra(page: Page, config: Config, comparison: Comparison) -> None:
    caption = "Spectra summed over the frames, on linear and logarithmic axes."
    with page.figure(caption, rows=2, height=6, sharex=True) as (linear, logarithmic):
        for axes in (linear, logarithmic):
            _draw(axes, config, comparison, slice(0, len(comparison.variance)))
            axes.set_ylabel("Counts a bin")
        linear.legend()
        tallest = max(1.0, *(counts.max() for counts in comparison.spectra.values()))
        logarithmic.set_ylim(min(0.5, tallest / 1e3), 3 * tallest)
        logarithmic.set(yscale="log", xlabel=f"Energy ({_unit(config)})")


def _plot_peaks(page: Page, config: Config, comparison: Comparison, peaks: Sequence[Any]) -> None:
    shown = peaks[-_ZOOMED_PEAKS:]
    caption = "The same spectra around the peaks of highest energy."
    with page.figure(caption, columns=len(shown), height=2.4, squeeze=False) as (row,):
        for axes, peak in zip(row, shown, strict=True):
            centre = int(
                np.searchsorted(config.kev(np.arange(1, config.channels)), peak["energy_kev"])
            )
            reach = max(6, round(2 * peak["true_fwhm_bins"]))
            _draw(axes, config, comparison, slice(max(0, centre - reach), centre + reach + 1))
            axes.set_xlabel(f"Energy ({_unit(config)})")
        row[0].set_ylabel("Counts a bin")


def _draw(axes: Any, config: Config, comparison: Comparison, bins: slice) -> None:
    # Each bin's two corners, as a line: `Axes.stairs` takes several times as long.
    edges = config.kev(np.arange(len(comparison.variance) + 1))
    edges = np.repeat(edges[bins.start : bins.stop + 1], 2)[1:-1]
    colours = cycle(_OTHER_COLOURS)
    if (truth := comparison.true_counts) is not None:
        axes.fill_between(edges, np.repeat(truth[bins], 2), color="0.8", lw=0, label="truth")
    for name, counts in comparison.spectra.items():
        line = _LINES.get(name) or {"color": next(colours), "linewidth": 0.7}
        axes.plot(edges, np.repeat(counts[bins], 2), label=name, **line)
    axes.set(xlim=edges[[0, -1]], ylim=(0, None))


def _tabulate(page: Page, config: Config, figures: Mapping[str, Any]) -> None:
    standard = "the truth" if figures["measured_against"] == "truth" else "the float spectrum"
    methods = figures["methods"]
    page.table(
        [
            {"Spectrum": name, "Counts": m["counts"], "KL": m["kl"], "MSE (1e-7)": m["mse_1e-7"]}
            for name, m in methods.items()
        ],
        f"Distance from {standard}.",
    )
    unit, width, shapes, areas = _unit(config), bin_width(config), [], []
    for index, peak in enumerate(methods[FIXED]["peaks"]):
        place = {f"Peak ({unit})": f"{peak['energy_kev']:.1f}"}
        row = place | {f"Its FWHM ({unit})": round(peak["true_fwhm_bins"] * width, 2)}
        for name in (name for name in _LINES if name in methods):
            found = methods[name]["peaks"][index]
            row[f"Error, {name} ({unit})"] = round(found["error_kev"], 2) + 0.0  # not -0
            row[f"FWHM, {name} ({unit})"] = round(found["fwhm_bins"] * width, 2)
        shapes.append(row)
        row = place | {"Net area": round(peak["net_area"]), "Sigma": round(peak["net_area_sigma"])}
        if peak["pull"] is not None:
            row |= {"True area": round(peak["true_net_area"]), "Pull": round(peak["pull"], 1) + 0.0}
        areas.append(row | {"Uncorrected": round(methods[UNCORRECTED]["peaks"][index]["net_area"])})
    if shapes:
        page.table(
            areas,
            "The main peaks' counts in the firmware's spectrum, above a straight background from "
            "both sides. A pull is the error in sigmas, and should mostly lie within 2.",
        )
        page.table(shapes, f"The main peaks of {standard}: each one's centroid error and width.")


def _plot_matrices(page: Page, config: Config, comparison: Comparison) -> None:
    from matplotlib.colors import LogNorm

    caption = (
        "Energy-duration matrices, summed over the frames. Segments above the dashed line are "
        "longer than a lone pulse, so they are pile-up."
    )
    views = config.views
    with page.figure(
        caption, rows=len(views), height=2.2 * len(views) + 0.4, sharex=True, squeeze=False
    ) as grid:
        for (axes,), view, matrix in zip(grid, views, comparison.matrices, strict=True):
            span = (view.min_duration - 0.5, view.max_duration + 0.5)
            image = axes.imshow(
                np.ma.masked_equal(matrix.T, 0),
                norm=LogNorm(1, max(10, matrix.max())),
                extent=(0, max(config.energy_bins, config.channels) * bin_width(config), *span),
                origin="lower",
                aspect="auto",
                interpolation="nearest",
            )
            axes.axhline(
                (config.filters or view).single_samples + 0.5, color="tab:red", linestyle="--"
            )
            axes.set(title=f"View: {view.name}", ylabel="Duration (samples)", ylim=span)
            axes.grid(False)
            axes.figure.colorbar(image, label="Segments", pad=0.01)
        axes.set_xlabel(f"Segment energy ({_unit(config)})")


def _plot_frames(page: Page, config: Config, comparison: Comparison) -> None:
    tolerance = config.tolerance
    panels = (
        (np.array(comparison.kl), tolerance.spectrum_kl, "KL of the spectra"),
        (100 * np.array(comparison.rate_gaps), 100 * tolerance.rate_fraction, "Gap in rate (%)"),
    )
    with page.figure("Fixed point against float, frame by frame.", columns=2, height=2.4) as both:
        for axes, (values, limit, label) in zip(both, panels, strict=True):
            axes.plot(values, ".")
            axes.axhline(limit, color="tab:red", linestyle="--", label="tolerance")
            axes.set(xlabel="Frame", ylabel=label, ylim=(0, 1.15 * max(limit, values.max())))
            axes.locator_params(axis="x", integer=True)
        axes.legend()

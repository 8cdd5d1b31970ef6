"""The page that `compare` writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.designs import Design
from pulsegate.files.reports import Page, layer_table

from ..config import Config
from ..firmware.tagging import Tags
from ..kept import PLAINLY_BAD
from ..settings import SCORE_UNITS, Settings
from ..signals.records import spread_rows
from .spectra import EnergyHistogram

_MOST_POINTS = 20_000
_COLUMNS = 3
_BINS = 30


@dataclass(frozen=True)
class Example:
    name: str
    score: float
    record: np.ndarray
    drawn: np.ndarray  # the reconstruction; with the residual, by blocks if the network has them
    residual: np.ndarray


@dataclass(frozen=True)
class Findings:
    data: str
    sample_period_s: float | None
    float_scores: np.ndarray
    tags: Tags  # the firmware's; with the dense network a record's span stands for its height
    times_s: np.ndarray | None
    worst: Sequence[Example]
    borderline: Sequence[Example]
    averages: np.ndarray  # of the good and of the bad records, less their first samples' level
    plotted: np.ndarray  # some of the records with no flag
    latents: np.ndarray  # their latent means
    layers: Sequence[Mapping[str, Any]]

    def time_axis(self) -> tuple[np.ndarray, str]:
        samples = np.arange(self.averages.shape[1])
        if self.sample_period_s is None:
            return samples, "Sample"
        return samples * self.sample_period_s * 1e3, "Time (ms)"


def write_report(
    folder: Path, design: Design[Config], findings: Findings, summary: Mapping[str, Any]
) -> None:
    settings, tolerance = Settings.of(design), design.config.tolerance
    records, good = summary["records"], summary["good"]
    page = Page(
        "TES tagger: float against fixed point",
        passed=summary["passed"],
        verdict=f"The firmware and the float model give the same verdict on "
        f"{records - summary['verdicts_differing']:,} of {records:,} records "
        f"({tolerance.verdict_agreement:.1%} are needed), and scores differ by at most "
        f"{summary['greatest_score_error']:.2%} ({tolerance.score:.1%} is allowed).",
    )
    page.facts(
        {
            "Design": Path(design.name).name or design.name,
            "Trained on": design.provenance.get("data"),
            "Data": findings.data,
            "Record length": f"{settings.record_samples} samples",
            "Tagged good": f"{good:,} ({good / records:.1%})",
            "Flat or clipped": summary["flagged"],
            "Good, at a size whose shape is not known": summary["unjudged"],
            f"Threshold ({SCORE_UNITS[settings.kind]})": settings.threshold,
        }
    )
    if not summary["fits_data"]:
        page.text(
            "Most records are tagged bad, so this design does not fit these data. A design knows "
            "only the channel that it was trained on: see `pulsegate train --data`."
        )
    kept: dict[str, Any] = {}
    if calibration := settings.learned.calibration:
        histogram = EnergyHistogram.suiting([calibration], design.name)
        histogram.add(findings.tags["energy_ev"][findings.tags.good])
        show_spectrum(page, histogram, summary)
        kept = {"spectrum": {"bin_ev": histogram.bin_ev, "counts": histogram.counts}}
    _shares_kept(page, findings, settings)
    _scores(page, findings, settings)
    _latent_space(page, findings)
    _averages(page, findings)
    _examples(page, findings, findings.worst, "Records with the highest scores")
    _examples(page, findings, findings.borderline, "Bad records nearest the threshold")
    page.section(
        "Error and saturation by layer",
        "Fixed point against float at each layer's output, on a sample of the good records. "
        + (
            "Hidden layers have a full scale of 1, and a record runs from 0 to 1."
            if settings.dense
            else "The linear filters and the residual are in ADC codes; the rest have a scale of 1."
        ),
    )
    layer_table(page, findings.layers)
    page.write(folder, {**summary, **kept})


def show_spectrum(page: Page, histogram: EnergyHistogram, line: Mapping[str, Any]) -> None:
    """`line` is as `line_summary` gives it."""
    text = "Of the good pulses, at every grade."
    if "fwhm_ev" in line:
        text += (
            f" {line['line']} is at {line['line_ev']:.1f} eV, with a FWHM of {line['fwhm_ev']:.2f} "
            "eV, which includes its natural width."
        )
    page.section("Spectrum", text)
    with page.figure("All of it, and about the line.", columns=2) as (whole, zoomed):
        for axes in (whole, zoomed):
            axes.stairs(histogram.counts, histogram.edges_ev)
            axes.set(xlabel="Energy (eV)", ylabel=f"Counts in {histogram.bin_ev:g} eV")
        whole.set(yscale="log", ylim=(0.5, 2 * max(histogram.counts.max(), 1)))
        if "fwhm_ev" in line:
            reach = max(5 * line["fwhm_ev"], 0.005 * line["line_ev"])
            zoomed.set(xlim=(line["line_ev"] - reach, line["line_ev"] + reach))


def _shares_kept(page: Page, findings: Findings, settings: Settings) -> None:
    page.section(
        "Share kept against height and time",
        "A cut that does not distort the spectrum keeps the same share at every height, except "
        "where pile-up puts its sums. A share that falls with time means that the channel drifts.",
    )
    tags, times_s = findings.tags, findings.times_s
    timed = times_s is not None and np.ptp(times_s) > 0
    when = times_s - times_s.min() if times_s is not None and timed else np.arange(len(tags.good))
    panels = (
        (tags["height"], f"{'Span' if settings.dense else 'Height'} (ADC codes)"),
        (when, "Time (s)" if timed else "Record"),
    )
    with page.figure("Bars are 68% intervals. The grey steps count records.", columns=2) as both:
        for axes, (values, label) in zip(both, panels, strict=True):
            count, edges = np.histogram(values, _BINS)
            held = count > 0
            kept, total = np.histogram(values[tags.good], edges)[0][held], count[held]
            share = kept / total
            centre = (kept + 0.5) / (total + 1)  # of Wilson's interval
            reach = np.sqrt(kept * (1 - share) + 0.25) / (total + 1)
            places = ((edges[1:] + edges[:-1]) / 2)[held]
            axes.vlines(places, 100 * (centre - reach), 100 * (centre + reach), color="C0")
            axes.plot(places, 100 * share, "o", color="C0", markersize=3)
            axes.set(xlabel=label, ylabel="Kept (%)", ylim=(-3, 103))
            counts = axes.twinx()
            counts.stairs(count, edges, color="0.7")
            counts.set(yscale="log", ylabel="Records", ylim=(0.5, 2 * count.max()))
            counts.grid(False)


def _scores(page: Page, findings: Findings, settings: Settings) -> None:
    scored = findings.tags.flags == 0
    if not scored.any():
        return
    meaning = {
        "sigmas": "the strongest answer of the matched filters to its residual, over that "
        "answer's scatter for good pulses of its size",
        "residual": "the variance of its residual plus the squared peak of the matched filters",
        "paper": "the mean squared error of its reconstruction, after min-max normalisation",
    }
    page.section(
        "Scores",
        f"A record's score is {meaning[settings.kind]}; it is good up to the threshold. Flat "
        "and clipped records are bad whatever their shape, and are left out here.",
    )
    floating, fixed = (
        np.maximum(scores[scored], settings.score_step)
        for scores in (findings.float_scores, findings.tags.score)
    )
    unit, cut = SCORE_UNITS[settings.kind], max(settings.threshold, settings.score_step)
    low, high = min(fixed.min(), floating.min(), cut) / 2, max(fixed.max(), floating.max(), cut) * 2
    caption = (
        f"Fixed-point scores saturate at {settings.highest_score:.3g}. Above {PLAINLY_BAD:g} "
        "times the threshold a record is plainly bad, and the two scores need not agree."
    )
    with page.figure(caption, columns=2, height=3.8) as (histogram, scatter):
        bins = np.geomspace(low, high, 100)
        histogram.hist(floating, bins, color="C0", alpha=0.35, label="float")
        histogram.hist(fixed, bins, color="C1", histtype="step", label="fixed point")
        histogram.axvline(cut, color="k", linestyle="--", label="threshold")
        histogram.set(xscale="log", yscale="log", xlabel=f"Score ({unit})", ylabel="Records")
        histogram.legend(loc="upper center")

        differs = np.flatnonzero((floating <= cut) != (fixed <= cut))
        points = spread_rows(len(fixed), _MOST_POINTS)
        scatter.plot([low, high], [low, high], color="0.7")
        scatter.plot(floating[points], fixed[points], ".", markersize=3, label="same verdict")
        differs = differs[spread_rows(len(differs), _MOST_POINTS)]
        scatter.plot(floating[differs], fixed[differs], "x", color="C3", label="verdicts differ")
        scatter.axvline(cut, color="k", linestyle="--", label="threshold")
        scatter.axhline(cut, color="k", linestyle="--")
        scatter.set(xscale="log", xlabel=f"Float score ({unit})")
        scatter.set(yscale="log", ylabel=f"Fixed-point score ({unit})")
        scatter.legend(loc="upper left")


def _latent_space(page: Page, findings: Findings) -> None:
    tags = findings.tags.only(findings.plotted)
    if not tags.good.any():
        return
    page.section(
        "Latent space",
        "The firmware's latent means, ordered by their spread over the good records. They hold "
        "what changes from one good pulse to the next, such as where the photon was absorbed.",
    )
    latents = findings.latents[:, np.argsort(-findings.latents[tags.good].std(0))]
    panels = [
        (tags["height"], "Height (ADC codes)"),
        *zip(latents.T[1:2], ["Latent 2"], strict=False),
    ]
    with page.figure("Bad records may lie beyond the axes.", columns=2, height=3.8) as both:
        for axes, (values, label) in zip(both, panels, strict=False):
            axes.plot(values[tags.good], latents[tags.good, 0], ".", markersize=3, label="good")
            axes.margins(0.3)
            axes.set(xlabel=label, ylabel="Latent 1", xlim=axes.get_xlim(), ylim=axes.get_ylim())
            axes.plot(values[~tags.good], latents[~tags.good, 0], "x", color="C3", label="bad")
        both[0].legend(loc="upper left")


def _averages(page: Page, findings: Findings) -> None:
    page.section("Average pulses")
    time, label = findings.time_axis()
    counts = (int(findings.tags.whole.sum()), int((~findings.tags.good).sum()))
    caption = "By the firmware's verdict, each measured from the level of its first samples."
    with page.figure(caption, columns=2) as (whole, zoomed):
        for axes in (whole, zoomed):
            for average, count, name, colour in zip(
                findings.averages, counts, ("good", "bad"), ("C0", "C3"), strict=True
            ):
                if count:
                    axes.plot(time, average, color=colour, label=f"{count:,} {name}")
            axes.set(xlabel=label, ylabel="ADC codes")
        height = max(np.abs(findings.averages).max(), 1)
        rise = int(np.argmax(np.abs(findings.averages).max(0) > height / 2)) or len(time) - 1
        zoomed.set(xlim=(0, time[rise]), ylim=(-0.04 * height, 0.04 * height), title="Pre-trigger")
        whole.set(title="Whole pulse")
        whole.legend(loc="center right")


def _examples(page: Page, findings: Findings, examples: Sequence[Example], heading: str) -> None:
    if not examples:
        return
    page.section(heading)
    time, label = findings.time_axis()
    rows = -(-len(examples) // _COLUMNS)
    with page.figure(
        "Each record with the firmware's reconstruction, and below it their difference.",
        rows=2 * rows,
        columns=_COLUMNS,
        height=3.5 * rows,
        height_ratios=[2, 1] * rows,
        sharex=True,
    ) as grid:
        pairs = list(zip(grid[::2].flat, grid[1::2].flat, strict=True))
        for (top, bottom), example in zip(pairs, examples, strict=False):
            top.plot(time, example.record, color="k", label="record")
            top.plot(time, example.drawn, color="C1", label="reconstruction")
            top.set_title(f"{example.name}\nfloat score {example.score:.3g}")
            bottom.plot(time, example.residual, color="C3", linewidth=0.7)
        for pair in pairs[len(examples) :]:
            for axes in pair:
                axes.set_visible(False)
        for index, axes in enumerate(grid[:, 0]):
            axes.set_ylabel("Residual" if index % 2 else "ADC codes")
        for axes in grid[-1]:
            axes.set_xlabel(label)
        grid[0, 0].legend(loc="upper right")

"""The README's picture: the built-in `tes` and `gamma` at work on generated data."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import pulsegate
from doc_tables import DOCS, publish_tables
from pulsegate.files.recordings import open_recording

RECORDS, SEED = 150, 7
SOURCE, RATE_CPS, FRAMES = "Cs-137+Co-60+Ba-133", 2_000_000, 8
Row = dict[str, object]


def draw_records(axes: Axes, work: Path) -> Row:
    pulsegate.generate("tes", out=(file := work / "pulses.ljh"), records=RECORDS, seed=SEED)
    columns = pulsegate.run("tes", file)["columns"]
    heights = np.asarray(open_recording(file).samples) - columns["baseline"][:, None]
    good = columns["good"].astype(bool)
    for chosen, colour, label in ((~good, "C3", "tagged bad"), (good, "C0", "kept")):
        lines = axes.plot(heights[chosen].T, color=colour, linewidth=0.6, alpha=0.7)
        lines[0].set_label(label)
    axes.set(title="TES tagger, trained with no labels", xlabel="sample", ylabel="ADC codes")
    return {"Panel": "`tes`", "Shows": f"{RECORDS} records, of which {good.sum()} are kept"}


def draw_spectra(axes: Axes, work: Path) -> Row:
    file = work / "stream.npy"
    made = pulsegate.generate(
        "gamma", out=file, source=SOURCE, rate_cps=RATE_CPS, frames=FRAMES, seed=SEED
    )
    ours, plain = (
        pulsegate.run("gamma", file, summed=True, method=method)["columns"]
        for method in ("network", "uncorrected")
    )
    truth = np.array(json.loads(Path(made["truth"]).read_text())["spectrum"])
    energy = ours["energy_kev"]
    for counts, colour, width, label in (
        (plain["counts"], "0.7", 0.8, "uncorrected"),
        (truth, "k", 1.8, "truth"),
        (ours["counts"], "C1", 0.8, "firmware"),
    ):
        axes.semilogy(energy, counts / counts.sum(), color=colour, linewidth=width, label=label)
    title = f"Gamma spectrometer at {RATE_CPS / 1e6:g} million pulses a second"
    axes.set(title=title, xlabel="energy (keV)", ylabel="share of counts")
    axes.set(xlim=(0, 1500), ylim=(2e-5, 0.3))
    return {"Panel": "`gamma`", "Shows": f"{FRAMES} frames of {SOURCE}"}


def picture(work: Path) -> Iterator[Row]:
    """What docs/img/overview.png shows. Both panels are from `generate` and `run`."""
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    for axes, draw in zip(figure.subplots(1, 2), (draw_records, draw_spectra), strict=True):
        yield draw(axes, work)
        axes.legend(loc="upper right")
    figure.savefig(DOCS / "img" / "overview.png", dpi=100)


TABLES = {"picture": picture}

if __name__ == "__main__":
    publish_tables("overview.md", TABLES)

"""The TES tagger against the paper's and the classical scores: docs/tes-physics.md.

python benchmarks/tes_physics.py DATA_FOLDER
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tes_baselines as baselines
from doc_tables import DOCS, publish
from pulsegate.files.reports.figures import styled_figure
from pulsegate.instruments.tes.dense.reference import residual_score
from pulsegate.instruments.tes.training.dense.filters import matched_filters
from pulsegate.instruments.tes.training.dense.selection import median_pulse
from tes_baselines import Scorer
from tes_common import DENSE, RECORDINGS, Channel, Trained
from tes_sensitivity import CAUGHT_SHARE, FAULTS, SensitivityTest

PAGE = "tes-physics.md"
DEFAULT, WHOLE, PAPER = "`tes`", "`tes`, dense", "`tes-paper`"
MASS, TEMPLATE, PCA, FILTERED = "MASS cuts", "template fit", "PCA-4", "PCA-4 with matched filters"
SIZES = (10, 30)  # of the other faults, in noise standard deviations


@dataclass(frozen=True)
class Trial:
    test: SensitivityTest
    presamples: int
    scorers: dict[str, Scorer]


def prepare(channel: Channel) -> Trial:
    """Drop what the MASS cuts reject at 8 sigma, and train every score on the even records."""
    clean = channel.pulses[channel.clean]
    even, odd = clean[::2], clean[1::2]
    pca = baselines.pca_subspace(even)
    weights = matched_filters(pca.residuals(even), *median_pulse(even), pca.axes)
    scorers = {
        DEFAULT: Trained(even, channel.presamples).scores,
        WHOLE: Trained(even, channel.presamples, model=DENSE).scores,
        FILTERED: lambda x: residual_score(pca.residuals(x), lambda blocks: blocks @ weights),
        PCA: baselines.pca(even),
        PAPER: Trained(even, channel.presamples, "tes-paper").scores,
        MASS: baselines.mass_cuts(even, channel.quiet),
        TEMPLATE: baselines.template_fit(even),
    }
    return Trial(SensitivityTest(odd, channel.quiet), channel.quiet, scorers)


def main(data: Path) -> None:
    trials = {name: prepare(Channel.recorded(data, name)) for name in RECORDINGS}
    scores = list(next(iter(trials.values())).scorers)
    smallest = {
        score: np.array([
            [t.test.smallest_caught(t.scorers[score], fault) for t in trials.values()]
            for fault in FAULTS[:2]
        ])
        for score in scores
    }  # fmt: skip
    lost = {
        score: [
            t.test.lost_in_lowest_fifth(t.scorers[score], t.presamples) for t in trials.values()
        ]
        for score in scores
    }

    def by_recording(values: list[str]) -> dict[str, str]:
        return dict(zip(trials, values, strict=True))

    publish(PAGE, "second-pulse", [
        {"Score": score, **by_recording([f"{a:.1f}" for a in sizes]),
         "Geometric mean": f"{geometric_mean(sizes):.1f}",
         "With another shape": f"{geometric_mean(others):.1f}"}
        for score, (sizes, others) in smallest.items()
    ])  # fmt: skip
    publish(PAGE, "low-energy", [
        {"Score": score, **by_recording([f"{f.sum()} of {len(f)}" for f in flags]),
         "Pooled": f"{np.concatenate(flags).mean():.1%}"}
        for score, flags in lost.items()
    ])  # fmt: skip
    publish(PAGE, "other-faults", [
        {"Fault": fault, "Score": score, **by_recording([
            " / ".join(f"{t.test.caught(t.scorers[score], fault, size):.0%}" for size in SIZES)
            for t in trials.values()
        ])}
        for fault in FAULTS[2:]
        for score in (DEFAULT, WHOLE, FILTERED, PAPER, MASS)
    ])  # fmt: skip
    plot(trials)


def geometric_mean(values: np.ndarray) -> float:
    return float(np.exp(np.log(values).mean()))


def plot(trials: dict[str, Trial]) -> None:
    sizes = 2 ** np.arange(0, 9.1, 0.25)
    with styled_figure(3.3) as figure:
        panels = figure.subplots(1, len(trials), sharey=True)
        for axes, (name, trial) in zip(panels, trials.items(), strict=True):
            for score in (DEFAULT, FILTERED, PCA, PAPER, MASS):
                caught = [trial.test.caught(trial.scorers[score], FAULTS[0], a) for a in sizes]
                width = 2.4 if score == DEFAULT else 1.1
                axes.semilogx(sizes, 100 * np.array(caught), lw=width, label=score.replace("`", ""))
            axes.axhline(100 * CAUGHT_SHARE, color="k", linestyle=":")
            axes.set(title=name, xlabel="Second pulse's height / noise")
        panels[0].set(ylabel="Caught (%), with 5% of good pulses lost", ylim=(0, 100))
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
        figure.savefig(DOCS / "img" / "tes-sensitivity.png", dpi=100)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]))

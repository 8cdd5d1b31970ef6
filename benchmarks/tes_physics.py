"""The TES tagger's sensitivity, beside the paper's score and the classical ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import tes_baselines as baselines
from doc_tables import DOCS, publish_tables
from pulsegate.files.reports.figures import styled_figure
from pulsegate.instruments.tes.dense.reference import residual_score
from pulsegate.instruments.tes.training.dense.filters import matched_filters
from pulsegate.instruments.tes.training.dense.subspace import median_pulse
from tes_baselines import Scorer
from tes_common import DENSE, Channel, Trained, recordings
from tes_sensitivity import CAUGHT_SHARE, FAULTS, SensitivityTest

Rows = Iterator[dict[str, object]]
DEFAULT, WHOLE, PAPER = "`tes`", "`tes`, dense", "`tes-paper`"
MASS, TEMPLATE, PCA, FILTERED = "MASS cuts", "template fit", "PCA-4", "PCA-4 with matched filters"
HARD_DETECTORS: dict[str, dict[str, Any]] = {
    "plain": {"position_spread": 0, "bath_drift": 0},
    "position and drift": {"position_spread": 0.2, "bath_drift": 0.005},
    "saturation": {"saturation_ev": 6000, "position_spread": 0},
}
SIZES = (10, 30)  # of the other faults, in noise standard deviations


@dataclass(frozen=True)
class Trial:
    test: SensitivityTest
    presamples: int
    scorers: dict[str, Scorer]


def prepare(channel: Channel, networks: bool = True) -> Trial:
    """Drop what the MASS cuts reject at 8 sigma, and train every score on the even records."""
    clean = channel.pulses[channel.clean]
    even, odd = clean[::2], clean[1::2]
    pca = baselines.pca_subspace(even)
    weights = matched_filters(pca.residuals(even), *median_pulse(even), pca.axes)
    scorers = {
        DEFAULT: Trained(even, channel.presamples).scores,
        FILTERED: lambda x: residual_score(pca.residuals(x), lambda blocks: blocks @ weights),
        PCA: baselines.pca(even),
        MASS: baselines.mass_cuts(even, channel.quiet),
        TEMPLATE: baselines.template_fit(even),
    }
    if networks:
        scorers[WHOLE] = Trained(even, channel.presamples, model=DENSE).scores
        scorers[PAPER] = Trained(even, channel.presamples, "tes-paper").scores
    return Trial(SensitivityTest(odd, channel.quiet), channel.quiet, scorers)


@cache
def recorded_trials() -> dict[str, Trial]:
    return {name: prepare(channel) for name, channel in recordings().items()}


def second_pulse_table(_: Path) -> Rows:
    """Records that fail the MASS cuts at 8 sigma are dropped, and every score is trained on the
    even ones that remain. Its threshold keeps 95% of the odd ones. The median pulse is then added
    to each odd record at random times. The table gives the smallest height at which 80% are caught,
    in sigmas of the pre-trigger. Two recordings have about 140 odd records, so their figures are
    good to about 15%. A score that does not bias the spectrum loses 5% of the lowest fifth too.
    """
    trials = recorded_trials()
    for score in next(iter(trials.values())).scorers:
        sizes, others = (
            [t.test.smallest_caught(t.scorers[score], fault) for t in trials.values()]
            for fault in FAULTS[:2]
        )
        lost = [
            t.test.lost_in_lowest_fifth(t.scorers[score], t.presamples) for t in trials.values()
        ]
        yield {
            "Score": score,
            **{name: f"{size:.1f}" for name, size in zip(trials, sizes, strict=True)},
            "Geometric mean": f"{geometric_mean(sizes):.1f}",
            "With the largest pulses' shape": f"{geometric_mean(others):.1f}",
            "Lost of the lowest fifth": f"{np.concatenate(lost).mean():.1%}",
        }
    plot(trials)


def other_faults_table(_: Path) -> Rows:
    """The share caught at the same cut, for a fault of 10 / 30 sigmas; 5% is chance. A tail has
    that height at the record's first sample. Crosstalk is the pulse's derivative at a random time.
    A flux jump is a step of either sign on the leading edge.
    """
    for fault in FAULTS[3:]:
        for score in (DEFAULT, WHOLE, FILTERED, PAPER, MASS):
            yield {"Fault": fault, "Score": score} | {
                name: " / ".join(f"{t.test.caught(t.scorers[score], fault, a):.0%}" for a in SIZES)
                for name, t in recorded_trials().items()
            }


def hard_detectors_table(_: Path) -> Rows:
    """The smallest fault caught, as above, on 2,000 generated records of lines from 1.5 to 9 keV.
    One near the edge starts before the pulse's peak. The last sensor saturates at 6 keV.
    """
    for name, keys in HARD_DETECTORS.items():
        trial = prepare(Channel.generated(2000, fault_fraction=0, **keys), networks=False)
        test = SensitivityTest(trial.test.untouched, trial.presamples, repeats=1)
        for score in (DEFAULT, FILTERED, MASS):
            yield {"Detector": name, "Score": score} | {
                fault: f"{test.smallest_caught(trial.scorers[score], fault):.1f}"
                for fault in ("second pulse", "near the edge", "tail")
            }


def geometric_mean(values: list[float]) -> float:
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


TABLES = {
    "second-pulse": second_pulse_table,
    "other-faults": other_faults_table,
    "hard-detectors": hard_detectors_table,
}

if __name__ == "__main__":
    publish_tables("tes-sensitivity.md", TABLES)

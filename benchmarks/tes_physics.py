"""The TES tagger against the paper's and the classical scores: docs/tes-physics.md.

python benchmarks/tes_physics.py DATA_FOLDER
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tes_baselines as baselines
from doc_tables import DOCS, publish, verdict
from pulsegate.files.recordings import open_recording
from pulsegate.files.reports.figures import styled_figure
from pulsegate.instruments.tes.reference import residual_score
from pulsegate.instruments.tes.training.filters import matched_filters
from pulsegate.instruments.tes.training.selection import goes_negative, median_pulse
from tes_baselines import Scorer
from tes_common import PAGE, RECORDINGS, trained_scorers
from tes_sensitivity import CAUGHT_SHARE, FAULTS, SensitivityTest

DEFAULT, PAPER = "`tes`, firmware", "`tes-paper`, firmware"
MASS, TEMPLATE, PCA = "MASS cuts", "template fit", "PCA-4"
SIZES = (10, 30)  # of the other faults, in noise standard deviations


@dataclass(frozen=True)
class Trial:
    test: SensitivityTest
    presamples: int
    scorers: dict[str, Scorer]


def prepare(path: Path, scratch: Path) -> Trial:
    """Drop what the MASS cuts reject at 8 sigma, and train every score on the even records."""
    recording = open_recording(path)
    codes = recording.codes()
    pulses = (~codes if goes_negative(codes) else codes).astype(float)
    presamples = (recording.presamples or 0) - 3  # the trigger may fire a little late
    pulses = pulses[baselines.mass_cuts(pulses, presamples)(pulses) < 8]
    even, odd = pulses[::2], pulses[1::2]

    pca = baselines.pca_subspace(even)
    weights = matched_filters(pca.residuals(even), *median_pulse(even), pca.axes)
    scorers = {
        **trained_scorers("tes", even, scratch),
        **trained_scorers("tes-paper", even, scratch),
        MASS: baselines.mass_cuts(even, presamples),
        TEMPLATE: baselines.template_fit(even),
        PCA: baselines.pca(even),
        "PCA-4 with our matched filters": lambda x: residual_score(
            pca.residuals(x), lambda b: b @ weights
        ),
    }
    return Trial(SensitivityTest(odd, presamples), presamples, scorers)


def main(data: Path) -> None:
    trials = {}
    for name, path in RECORDINGS.items():
        with tempfile.TemporaryDirectory() as scratch:
            trials[name] = prepare(data / path, Path(scratch))
    scores = list(next(iter(trials.values())).scorers)
    smallest = {
        score: np.array([t.test.smallest_caught(t.scorers[score]) for t in trials.values()])
        for score in scores
    }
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
         "Geometric mean": f"{geometric_mean(sizes):.1f}"}
        for score, sizes in smallest.items()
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
        for fault in FAULTS[1:]
        for score in scores[:-1]
    ])  # fmt: skip
    publish(PAGE, "targets", targets(smallest, float(np.concatenate(lost[DEFAULT]).mean())))
    plot(trials)


def geometric_mean(values: np.ndarray) -> float:
    return float(np.exp(np.log(values).mean()))


def targets(smallest: dict[str, np.ndarray], lost: float) -> list[dict[str, str]]:
    gain = geometric_mean(smallest[PAPER] / smallest[DEFAULT])
    rows = [("Second pulse 2x smaller than `tes-paper` catches", f"{gain:.1f}x", gain >= 2)]
    for rival in (MASS, TEMPLATE, PCA):
        gains = smallest[rival] / smallest[DEFAULT]
        shown = ", ".join(f"{gain:.1f}x" for gain in gains)
        rows.append(
            (f"Smaller than with {rival}, on every recording", shown, bool(gains.min() > 1))
        )
    rows.append(("The lowest-energy fifth loses at most 10%", f"{lost:.1%}", lost <= 0.1))
    return [{"Target": aim, "Measured": got, "Result": verdict(met)} for aim, got, met in rows]


def plot(trials: dict[str, Trial]) -> None:
    sizes = 2 ** np.arange(0, 9.1, 0.25)
    with styled_figure(3.3) as figure:
        panels = figure.subplots(1, len(trials), sharey=True)
        for axes, (name, trial) in zip(panels, trials.items(), strict=True):
            for score in (DEFAULT, PAPER, PCA, MASS, TEMPLATE):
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

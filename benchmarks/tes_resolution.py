"""Energy resolution on generated Mn K-alpha records after each cut: docs/tes-physics.md.

python benchmarks/tes_resolution.py
"""

import numpy as np

import tes_baselines as baselines
from doc_tables import DOCS, publish
from pulsegate.files.reports.figures import styled_figure
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.signals.simulator import Detector, Simulated
from tes_common import FWHM_PER_SIGMA, Trained, core_fwhm

PAGE = "tes-physics.md"
TRAINING_RECORDS, TEST_RECORDS, NOISE_RECORDS = 4000, 20_000, 2000
FAULT_FRACTION = 0.2
WINDOW_EV = 100  # a record further than this from its true energy has left the line's region


def cuts(detector: Detector, test: Simulated, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The records that each cut keeps; all keep as many as are free of faults."""
    training = detector.records(TRAINING_RECORDS, rng).codes.astype(float)
    mass = baselines.mass_cuts(training, detector.presamples)
    clean = training[mass(training) < 8]
    tagger = Trained(training, detector.presamples)
    scorers = {"MASS cuts": mass, "PCA-4": baselines.pca(clean), "`tes`": tagger.scores}
    kept = {"no cut": np.ones(TEST_RECORDS, bool)}
    for name, scorer in scorers.items():
        scores = np.concatenate([scorer(x.astype(float)) for x in np.array_split(test.codes, 20)])
        kept[name] = scores.argsort().argsort() < np.sum(test.fault == 0)
    return kept | {"the true labels": test.fault == 0}


def energy_errors(test: Simulated, kept: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Optimal filtering with the kept records' average pulse, less the true energies."""
    weights = baselines.optimal_filter(test.codes[kept].mean(0), noise)
    height = test.codes @ weights
    # The detector is not linear, so the gain at the line comes from the records without faults.
    faultless = test.fault == 0
    gain, offset = np.polyfit(test.energy_ev[faultless], height[faultless], 1)
    return ((height - offset) / gain - test.energy_ev)[kept]


def main() -> None:
    rng = np.random.default_rng(0)
    detector = Detector(Generator(source="mn-kalpha", fault_fraction=FAULT_FRACTION))
    test, noise = detector.records(TEST_RECORDS, rng), detector.noise(NOISE_RECORDS, rng)
    kept = cuts(detector, test, rng)
    errors = {name: energy_errors(test, rows, noise.astype(float)) for name, rows in kept.items()}
    rows = []
    for name, error in errors.items():
        near = error[np.abs(error) < WINDOW_EV]
        rows.append(
            {
                "Cut": name,
                "Kept": f"{kept[name].mean():.1%}",
                "Faulty records kept": int(np.sum(test.fault[kept[name]] != 0)),
                "FWHM of the core (eV)": f"{core_fwhm(near):.2f}",
                "FWHM from the rms (eV)": f"{FWHM_PER_SIGMA * near.std():.2f}",
                f"Off by over {WINDOW_EV} eV": len(error) - len(near),
            }
        )
    publish(PAGE, "resolution", rows)
    with styled_figure(3.2) as figure:
        axes = figure.subplots()
        for name in ("no cut", "MASS cuts", "PCA-4", "`tes`"):
            axes.hist(
                errors[name],
                160,
                range=(-40, 40),
                histtype="step",
                log=True,
                label=name.replace("`", ""),
            )
        axes.set(xlabel="Measured energy less true energy (eV)", ylabel="Records per 0.5 eV")
        axes.legend()
        figure.savefig(DOCS / "img" / "tes-resolution.png", dpi=100)


if __name__ == "__main__":
    main()

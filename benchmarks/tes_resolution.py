"""20,000 generated Mn K-alpha records, a fifth of them faulty. Each cut is trained on 4,000 others
without labels, and keeps as many records as are free of faults. The kept records' average pulse
makes a float optimal filter. The widths are of measured less true energy, within 100 eV.
"""

import numpy as np

import tes_baselines as baselines
from doc_tables import publish
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.signals.simulator import Detector, Simulated
from tes_common import FWHM_PER_SIGMA, Trained, core_fwhm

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
    detector = Detector(Generator(source="mn-kalpha", fault_fraction=FAULT_FRACTION, bath_drift=0))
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
    publish("tes-heights.md", "cuts", rows, __doc__)


if __name__ == "__main__":
    main()

import numpy as np
import pytest

import tes_baselines as baselines
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.signals.simulator import FAULTS, Detector
from support.tes import simulate
from tes_common import unsaturated
from tes_sensitivity import SensitivityTest

CLEAN = simulate(300, fault_fraction=0, record_samples=256).codes.astype(float)
SCORERS = {
    "MASS": baselines.mass_cuts(CLEAN, 64),
    "template": baselines.template_fit(CLEAN),
    "PCA": baselines.pca(CLEAN),
}


@pytest.mark.parametrize("name", SCORERS)
def test_each_score_finds_pile_up_and_ignores_an_offset(name):
    data, score = simulate(600, seed=2, fault_fraction=0.5, record_samples=256), SCORERS[name]
    scores = score(data.codes.astype(float))
    cut = np.quantile(scores[data.fault == 0], 0.95)
    assert np.mean(scores[data.fault == FAULTS.index("pile-up")] > cut) > 0.85
    assert score(data.codes + 5000.0) == pytest.approx(scores, rel=1e-6, abs=1e-6)


def test_the_smallest_size_caught_is_where_80_percent_are():
    test = SensitivityTest(simulate(200, 2, fault_fraction=0, record_samples=256).codes * 1.0, 64)
    size = test.smallest_caught(SCORERS["PCA"])
    assert test.caught(SCORERS["PCA"], "second pulse", size) >= 0.8
    assert test.caught(SCORERS["PCA"], "second pulse", size / 1.05) < 0.8
    assert test.caught(SCORERS["PCA"], "tail", 0) == pytest.approx(0.05, abs=0.005)
    assert test.smallest_caught(lambda pulses: np.zeros(len(pulses))) == np.inf


def test_the_optimal_filter_is_unbiased_and_beats_least_squares():
    rng, detector = np.random.default_rng(0), Detector(Generator(record_samples=256))
    shape = unsaturated(detector, np.ones(1), np.array([64.0]))[0].astype(float)
    weights = baselines.optimal_filter(shape, detector.noise(2000, rng).astype(float))
    assert weights @ shape == pytest.approx(1) and abs(weights.sum()) < 1e-9
    plain = np.linalg.pinv(np.c_[shape, np.ones(256), np.gradient(shape)])[0]
    noise = detector.noise(2000, rng)
    assert np.std(noise @ weights) < 0.8 * np.std(noise @ plain)

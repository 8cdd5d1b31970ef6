import numpy as np
import pytest

from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.dense.reference import block_sums, residual_score
from pulsegate.instruments.tes.signals.simulator import Detector
from pulsegate.instruments.tes.training.dense.filters import matched_filters
from tes_common import unsaturated


@pytest.mark.parametrize("samples", [128, 500, 2000])
def test_filters_ignore_the_pulse_and_an_offset_and_beat_the_variance(samples):
    rng, detector = np.random.default_rng(0), Detector(Generator(record_samples=samples))
    shape = unsaturated(detector, np.ones(1), np.array([detector.presamples]))[0].astype(float)
    weights = matched_filters(
        detector.noise(300, rng).astype(float), shape, detector.presamples, shape[None]
    )
    assert np.abs(block_sums(np.array([np.ones(samples), shape], float)) @ weights).max() < 1e-9

    noise = detector.noise(1000, rng)
    spoiled = noise + unsaturated(detector, np.full(1000, 22.0), rng.uniform(0, samples, 1000))

    def caught(score):
        return np.mean(score(spoiled) > np.quantile(score(noise), 0.95))

    filtered = caught(lambda residual: residual_score(residual, lambda blocks: blocks @ weights))
    assert filtered > caught(lambda residual: residual.var(1)) + 0.1

"""The built-in weights, in fixed point. The benchmarks measure the same on many more frames."""

import numpy as np
import pytest

from pulsegate.instruments.gamma import metrics
from pulsegate.instruments.gamma.commands import baselines
from pulsegate.instruments.gamma.firmware.emulation import Spectrometer
from pulsegate.instruments.gamma.signals.detector import detector_of
from pulsegate.instruments.gamma.signals.simulator import simulate
from pulsegate.instruments.gamma.signals.sources import (
    Response,
    load_library,
    named_spectrum,
    synthesize,
)
from support.spectrometer import builtin

CONFIG = builtin().config
SPECTRA = {
    "mixture": named_spectrum("Co-60+Am-241", CONFIG),
    "no nuclide's lines": synthesize({47.7: 1, 433: 2, 1040: 1}, Response(), CONFIG.kev_per_bin),
}


@pytest.fixture(scope="module")
def frame_of():
    spectrometer, detector = Spectrometer(builtin()), detector_of(builtin())

    def frame(spectrum, rate):
        rng = np.random.default_rng(0)
        codes = simulate(CONFIG, detector, spectrum, rate, CONFIG.frame_samples, rng)
        return spectrometer.frame(codes)

    return frame


@pytest.mark.parametrize("source", SPECTRA)
@pytest.mark.parametrize("rate", [0.05, 0.17, 0.3])
def test_it_beats_every_classical_method_and_finds_the_rate(frame_of, source, rate):
    truth = SPECTRA[source]
    frame = frame_of(truth, rate)
    classical = min(metrics.kl(truth, f(frame.views, CONFIG)) for f in baselines.METHODS.values())
    assert metrics.kl(truth, frame.sharpened) < 0.5 * classical
    assert frame.estimated_rate == pytest.approx(rate, rel=0.02)


def test_a_pulser_gets_no_sum_peak(frame_of):
    frame = frame_of(np.eye(1024)[150], 0.3)
    matrix = frame.views[-1].matrix
    assert matrix[290:310, 0].sum() > 0.05 * matrix[140:160, 0].sum()
    line = frame.counts[140:160].sum()
    assert line == pytest.approx(0.3 * frame.samples, rel=0.02)
    assert abs(frame.counts[290:310].sum()) < 0.01 * line


@pytest.mark.parametrize("rate", [0.001, 0.01])
def test_at_a_low_rate_it_is_no_worse_than_uncorrected(frame_of, rate):
    truth = SPECTRA["mixture"]
    frame = frame_of(truth, rate)
    uncorrected = baselines.uncorrected(frame.views, CONFIG)
    assert metrics.mse(truth, frame.sharpened) < metrics.mse(truth, uncorrected)


def test_it_saw_no_measured_spectrum_and_draws_them_all_the_same(frame_of, data_folder):
    assert builtin().provenance["library"] == []
    for truth in load_library(data_folder / "spectra/opengamma/unseen", CONFIG).values():
        assert metrics.kl(truth, frame_of(truth, 0.295).sharpened) < 0.3

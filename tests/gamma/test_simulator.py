from dataclasses import replace

import numpy as np
import pytest
from gamma_simulator.gamma_simulator import gamma_simulator
from scipy import stats

from pulsegate.instruments.gamma import metrics, reference
from pulsegate.instruments.gamma.commands import running
from pulsegate.instruments.gamma.signals.detector import Detector, detector_of
from pulsegate.instruments.gamma.signals.simulator import simulate
from pulsegate.instruments.gamma.signals.sources import named_spectrum
from support.spectrometer import builtin, digitize

CONFIG = builtin().config
DETECTOR = detector_of(builtin())
SPECTRUM = named_spectrum("Cs-137+Ba-133", CONFIG)
RATE, SAMPLES = 0.08, 1_000_000


def ours(rate=RATE, samples=SAMPLES, seed=0, detector=DETECTOR):
    return simulate(CONFIG, detector, SPECTRUM, rate, samples, np.random.default_rng(seed))


@pytest.fixture(scope="module")
def theirs():
    """A stream from the paper's simulator, in signal units."""
    shape = {"mean1": 3.0, "std1": 0.1, "mean2": 0.1, "std2": 0.001}
    with pytest.MonkeyPatch.context() as patch:
        # It reseeds before every draw, which ties energies to arrival times: seed it just once.
        np.random.seed(0)  # noqa: NPY002
        patch.setattr(np.random, "seed", lambda _: None)
        return gamma_simulator(
            source={"hist_energy": np.arange(1024), "hist_counts": SPECTRUM},
            signal_len=SAMPLES,
            lambda_value=RATE,
            dict_type="double_exponential",
            dict_size=4096,
            dict_shape_params=shape,
            noise=0.1,
        ).generate_signal()


def agreement(first, second):
    """The least p-value, over the views, that two streams fill their matrices alike."""
    values = []
    for views in zip(*(reference.histograms(c, CONFIG) for c in (first, second)), strict=True):
        a, b = (view.matrix.ravel() for view in views)
        filled = a + b >= 20
        assert filled.sum() > 100
        chi_square = ((a - b)[filled] ** 2 / (a + b)[filled]).sum()
        values.append(stats.chi2.sf(chi_square, filled.sum()))
    return min(values)


def test_matrices_agree_with_the_papers_simulator(theirs):
    codes = digitize(theirs, CONFIG.adc)
    assert agreement(codes, ours()) > 0.01
    # The test can tell a tenth in rate, or in noise.
    assert agreement(codes, ours(rate=1.1 * RATE)) < 1e-4
    assert agreement(codes, ours(detector=replace(DETECTOR, noise=0.11))) < 1e-4


def test_a_stream_from_the_papers_simulator_goes_through_run(theirs, tmp_path):
    np.save(tmp_path / "stream.npy", theirs)
    running.run(builtin(), tmp_path / "stream.npy", tmp_path / "spectrum.csv")
    table = np.genfromtxt(tmp_path / "spectrum.csv", delimiter=",", names=True)
    assert table["counts"].sum() == pytest.approx(RATE * SAMPLES, rel=0.05)
    assert metrics.kl(SPECTRUM, table["sharpened"]) < 0.05


def test_a_seed_fixes_the_stream():
    assert np.array_equal(ours(samples=5000), ours(samples=5000))
    assert not np.array_equal(ours(samples=5000), ours(samples=5000, seed=1))


def test_the_mean_level_is_rate_times_mean_energy():
    level = ours(rate=0.3).mean() / CONFIG.adc.codes_per_unit
    assert level == pytest.approx(0.3 * SPECTRUM @ np.arange(1024), rel=0.01)


def test_a_measured_pulse_takes_the_shape_of_those_of_its_size():
    narrow, wide = [1.0, 0, 0, 0], [0.25] * 4
    shapes, areas = np.repeat([narrow, wide], 12, axis=0), np.repeat([100, 800], 12)
    detector = Detector(shapes, noise=0, areas=areas)
    for area, height in ((20, 20), (1000, 250)):
        codes = simulate(
            CONFIG, detector, np.eye(1024)[area], 1e-3, 50_000, np.random.default_rng(0)
        )
        assert np.median(codes[codes > 0]) == height * CONFIG.adc.codes_per_unit


def test_a_line_resolves_to_the_spread_of_a_sum_of_noise():
    coloured = replace(DETECTOR, noise=0.5, noise_filter=(0.9, -0.2))
    noise = ours(rate=0, samples=19 * 20_000, detector=coloured) / CONFIG.adc.codes_per_unit
    variance = coloured.resolved(np.eye(1024)[500]) @ (np.arange(1024) - 500) ** 2
    assert variance == pytest.approx(noise.reshape(-1, 19).sum(axis=1).var(), rel=0.05)


def test_coloured_noise_has_the_stated_size():
    coloured = replace(DETECTOR, noise_filter=(0.9, -0.2))
    noise = ours(rate=0, detector=coloured) / CONFIG.adc.codes_per_unit
    assert noise.std() == pytest.approx(coloured.noise_rms, rel=0.01)
    assert np.corrcoef(noise[1:], noise[:-1])[0, 1] == pytest.approx(0.9 / 1.2, abs=0.01)

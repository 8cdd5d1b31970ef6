import numpy as np
import pytest

from pulsegate.instruments.gamma import metrics, reference
from pulsegate.instruments.gamma.commands import baselines
from pulsegate.instruments.gamma.signals.sources import named_spectrum
from support.spectrometer import builtin, stream

CONFIG = builtin().config


@pytest.fixture(scope="module")
def spectra():
    views = reference.histograms(stream("Am-241", 0.06), CONFIG)
    return {name: method(views, CONFIG) for name, method in baselines.METHODS.items()}


@pytest.mark.parametrize("name", list(baselines.METHODS)[1:])
def test_each_correction_beats_none_and_counts_every_pulse(spectra, name):
    truth = named_spectrum("Am-241", CONFIG)
    assert metrics.kl(truth, spectra[name]) < metrics.kl(truth, spectra["uncorrected"])
    assert spectra[name].sum() == pytest.approx(0.06 * CONFIG.frame_samples, rel=0.05)


@pytest.mark.parametrize(
    ("cut", "inversion"), [("short-cut", "inversion"), ("shaped-cut", "shaped-inversion")]
)
def test_inversion_shrinks_the_sum_peak_that_a_cut_leaves(spectra, cut, inversion):
    sum_peak = slice(70, 76)
    assert spectra[inversion][sum_peak].sum() < 0.6 * spectra[cut][sum_peak].sum()


@pytest.mark.parametrize("name", baselines.METHODS)
@pytest.mark.parametrize("level", [0, 500])
def test_a_flat_stream_gives_no_counts(name, level):
    views = reference.histograms(np.full(1000, level), CONFIG)
    assert not baselines.METHODS[name](views, CONFIG).any()

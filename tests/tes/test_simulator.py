import numpy as np
import pytest

from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.signals.simulator import FAULTS, Detector
from support.tes import simulate


def test_the_seed_fixes_the_records():
    assert np.array_equal(simulate(20, seed=3).codes, simulate(20, seed=3).codes)
    assert not np.array_equal(simulate(20, seed=3).codes, simulate(20, seed=4).codes)


def test_noise_has_the_stated_rms_and_is_coloured():
    noise = Detector(Generator(noise_codes=9, record_samples=256)).noise(
        3000, np.random.default_rng(0)
    )
    assert noise.std() == pytest.approx(9, rel=0.03)
    assert np.mean(noise[:, 1:] * noise[:, :-1]) / noise.var() == pytest.approx(0.5, abs=0.05)


def test_each_label_shows_in_its_records():
    data = simulate(1500, fault_fraction=0.5, source="mn-kalpha")
    of = {name: data.codes[data.fault == i].astype(float) for i, name in enumerate(FAULTS)}
    assert len(of["none"]) / 1500 == pytest.approx(0.5, abs=0.05)
    assert (of["clipping"].max(1) == 65535).all() and of["none"].max() < 65535

    def drift(records):
        return np.abs(records[:, -50:].mean(1) - records[:, :50].mean(1))

    assert drift(of["none"]).max() < 60 < 900 < drift(of["flux jump"]).min()
    assert of["tail"][:, :250].std(1).min() > of["none"][:, :250].std(1).max()
    area = {name: (x - x[:, :1]).sum(1) for name, x in of.items()}
    assert np.median(area["pile-up"]) > 1.5 * np.median(area["none"])
    assert np.median(np.diff(of["crosstalk"][:, 400:]).max(1)) > 50
    assert np.diff(of["none"][:, 400:]).max() < 50

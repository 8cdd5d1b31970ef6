from dataclasses import replace

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from pulsegate.instruments.gamma import reference
from pulsegate.instruments.gamma.commands import baselines
from pulsegate.instruments.gamma.commands.generation import generated_stream
from pulsegate.instruments.gamma.signals.compatibility import check_recording_fits
from pulsegate.instruments.gamma.signals.detector import detector_of
from pulsegate.instruments.gamma.training.calibration import calibrate
from pulsegate.instruments.gamma.training.lines import Wishes
from support.spectrometer import builtin, changed, digitize

SLOW = changed(
    builtin(),
    frame_samples=1_500_000,
    adc={"signed": False, "baseline": 15_000, "polarity": "negative", "codes_per_unit": 200},
    signal={"pulse_samples": 200, "decay_samples": 25, "rise_samples": 3, "noise_units": 0.01},
)


def low_rate(rate=3e-4):
    return generated_stream(SLOW, source="Mn-54", rate=rate)[0]


def records():
    stream = low_rate()
    edges = np.flatnonzero(np.diff((stream < 14_950).astype(int)) > 0)
    return np.stack([stream[edge - 60 : edge + 340] for edge in edges[1:-1]])


def calibrated(samples, tmp_path, **options):
    np.save(tmp_path / "low.npy", samples)
    return calibrate(
        builtin().config, [open_recording(tmp_path / "low.npy")], front_end="views", **options
    )


@pytest.mark.parametrize("make", [low_rate, records])
def test_it_learns_the_detector_from_a_stream_or_from_records(make, tmp_path):
    found = calibrated(make(), tmp_path)
    adc, detector = found.config.adc, found.detector
    assert (adc.baseline, adc.polarity) == (15_000, "negative")
    assert detector.noise_rms * adc.codes_per_unit == pytest.approx(2, rel=0.1)
    true_height = detector_of(SLOW).shapes.max(axis=1).mean()
    assert detector.shapes.max(axis=1).mean() == pytest.approx(true_height, rel=0.02)
    raw, short, fast = found.config.views
    assert raw.min_duration < 100 < raw.single_samples < raw.max_duration
    assert short.single_samples <= fast.single_samples < raw.single_samples / 3

    # At a duty cycle of 1, each view puts the 835 keV line in the bin that its area says.
    views = reference.histograms(low_rate(1 / 137), found.config)
    for name in ("short-cut", "shaped-cut"):
        line = baselines.METHODS[name](views, found.config)[750:].argmax() + 750
        assert line == pytest.approx(513 * 200 / adc.codes_per_unit, rel=0.015)
    assert 800 < line < 950


def test_a_line_calibrates_it_and_without_one_it_has_no_energies(tmp_path):
    assert calibrated(low_rate(), tmp_path).config.edges_kev is None
    config = calibrated(low_rate(), tmp_path, wishes=Wishes([834.85])).config
    counts = baselines.METHODS["shaped-cut"](reference.histograms(low_rate(), config), config)
    line = counts[750:].argmax() + 750
    assert config.edges_kev[line : line + 2].mean() == pytest.approx(834.85, rel=0.005)


def test_pulses_that_rise_within_a_sample_get_views(tmp_path):
    np.save(tmp_path / "low.npy", generated_stream(builtin(), rate=1e-3)[0])
    assert (
        calibrate(builtin().config, [open_recording(tmp_path / "low.npy")]).config.filters is None
    )


def test_a_recording_in_volts_keeps_its_scale(tmp_path):
    volts = (low_rate() - 14_000.0) * 1e-4
    adc = calibrated(volts, tmp_path).config.adc
    codes = digitize(volts, adc)
    assert adc.float_baseline == pytest.approx(0.1, abs=1e-4)
    assert np.median(codes) == pytest.approx(adc.baseline, abs=1)
    assert adc.baseline - int(codes.min()) > 7000


def test_the_learned_design_takes_its_detector_at_a_high_rate_and_no_other(tmp_path):
    found = calibrated(low_rate(), tmp_path)
    found.detector.save(tmp_path)
    design = replace(
        builtin(), config=found.config, folder=tmp_path, learned={"measured_pulses": 1}
    )
    check_recording_fits(design, low_rate(0.02), "stream")
    faster = changed(SLOW, signal=SLOW.config.signal.model_dump() | {"decay_samples": 10})
    with pytest.raises(PulsegateError, match="times as long"):
        check_recording_fits(design, generated_stream(faster, rate=0.01)[0], "stream")


def steps():
    noise = np.random.default_rng(0).normal(0, 2, (50, 1000))
    return (noise + 500 * np.exp(-np.arange(1000) / 3000) * (np.arange(1000) > 400)).astype(
        np.int16
    )


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: low_rate(0), "only 0 pulses"),
        (lambda: np.zeros(3, np.int16), "there is no signal"),
        (lambda: np.zeros((20, 50)), "there is no signal"),
        (lambda: low_rate(0.05), "at a rate low enough"),
        (steps, "do not return to the baseline"),
    ],
)
def test_a_recording_that_cannot_calibrate_is_refused(make, words, tmp_path):
    with pytest.raises(PulsegateError, match=f"low.npy: .*{words}"):
        calibrated(make(), tmp_path)

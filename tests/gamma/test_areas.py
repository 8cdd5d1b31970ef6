"""Peak areas and their uncertainties, on a detector that drifts. The benchmark has many frames."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from pulsegate.files.inputs import Arrays
from pulsegate.files.recordings import open_recording
from pulsegate.instruments.gamma import metrics, reference
from pulsegate.instruments.gamma.commands.comparison import numpy_fault
from pulsegate.instruments.gamma.commands.generation import generated_stream
from pulsegate.instruments.gamma.firmware.emulation import Spectrometer, first_difference, front_end
from pulsegate.instruments.gamma.reference.analyser import analyser
from pulsegate.instruments.gamma.reference.spectrum import blurred, correct_sum_peaks
from pulsegate.instruments.gamma.signals.detector import detector_of
from pulsegate.instruments.gamma.signals.simulator import pile_up, simulate
from pulsegate.instruments.gamma.signals.tuning import tune
from pulsegate.instruments.gamma.training.calibration import calibrate
from pulsegate.instruments.gamma.verification.cases import disturbed, hard_frames
from support.spectrometer import builtin, changed

CONFIG, FRAME = builtin().config, builtin().config.frame_samples
TIME = np.arange(FRAME)
FORMAT_1 = Path(__file__).parent / "designs" / "format-1"
LINES = {90: 0.25, 330: 0.3, 790: 0.15}


def source(lines=LINES):
    bins = np.arange(2048)
    spectrum = np.exp(-bins / 300) * ((bins >= 10) & (bins < 900))
    spectrum *= (1 - sum(lines.values())) / spectrum.sum()
    for centre, share in lines.items():
        spectrum[centre - 1 : centre + 2] += share * np.array([0.2, 0.6, 0.2])
    return spectrum


def codes(rate, lines=LINES, seed=0, **signal):
    design, rng = changed(builtin(), signal=signal), np.random.default_rng(seed)
    return simulate(CONFIG, detector_of(design), source(lines), rate, FRAME, rng)


@cache
def spectrometer(name="gamma"):
    return Spectrometer(builtin(name))


def measured(samples):
    return spectrometer().results(np.rint(samples).astype(np.int16))


def assert_areas(frames, rate, lines=LINES, slack=0.01):
    """Each line's area is right to within three of its sigmas and `slack`.

    A measured line has the energy filter's tails, and so needs a wider region than a sharpened one.
    """
    counts, sharpened, variance = np.sum([(f.counts, f.sharpened, f.variance) for f in frames], 0)
    truth = source(lines)[:1024] * rate * sum(f.live_samples for f in frames)
    assert not any(f.flags for f in frames)
    for centre in (centre for centre in lines if centre < 1024):
        for spectrum, fwhm in (counts, 12), (sharpened, 1.5):
            region = metrics.peak_region(1024, centre, fwhm)
            allowed = 3 * np.sqrt(region**2 @ variance) + slack * region @ truth
            assert region @ spectrum == pytest.approx(region @ truth, abs=allowed), (centre, fwhm)


@pytest.mark.parametrize("rate", [0.003, 0.1, 0.3])
def test_areas_rate_and_sigma_are_right(rate):
    frames = [measured(codes(rate, seed=seed)) for seed in range(2)]
    assert_areas(frames, rate)
    assert frames[0].rate == pytest.approx(rate, rel=0.03)
    first, second = (f.counts[16:880].reshape(-1, 16).sum(axis=1) for f in frames)
    variance = sum(f.variance[16:880] for f in frames).reshape(-1, 16).sum(axis=1)
    assert 0.7 < np.sqrt(np.mean((first - second) ** 2 / variance)) < 1.3


@pytest.mark.parametrize("decay", [2.7, 3.3])
def test_the_decay_time_is_followed(decay):
    frame = measured(codes(0.1, decay_samples=decay))
    assert frame.columns["decay_samples"] == pytest.approx(decay, rel=0.01)
    assert_areas([frame], 0.1)


@pytest.mark.parametrize(
    "baseline",
    [np.full(FRAME, -2000), 40 * (TIME > FRAME // 3), 30 * np.sin(2 * np.pi * TIME / 2e5)],
    ids=["AC coupling", "step", "hum"],
)
def test_the_baseline_is_followed(baseline):
    frame = measured(codes(0.2) + baseline)
    assert frame.columns["baseline"] == pytest.approx(baseline[-1], abs=10)
    assert frame.live_samples > 0.998 * FRAME
    assert_areas([frame], 0.2)


def test_twice_the_noise_is_measured_and_costs_no_area():
    frame = measured(codes(0.05, noise_units=0.2))
    assert frame.columns["noise_codes"] == pytest.approx(6.4, rel=0.15)
    assert_areas([frame], 0.05)


def beam(on, period, seed=0):
    return np.where(TIME % period < on, codes(0.3, seed=seed), codes(1e-6))


@pytest.mark.parametrize(
    ("make", "trust"),
    [
        (lambda: codes(0.003), 1),
        (lambda: codes(0.3), 1),
        (lambda: codes(0.3, decay_samples=3.3), 1),
        (lambda: codes(0.1, noise_units=0.13), 1),
        (lambda: codes(0.1, noise_units=0.2), 0.5),
        (lambda: beam(20_000, 40_000), 0.75),
        (lambda: beam(20_000, 80_000), 0.5),
    ],
)
@pytest.mark.slow
def test_weights_of_format_1_count_less_beyond_their_training(make, trust):
    frame = spectrometer(FORMAT_1).frame(make())
    assert frame.analysed.trust == trust
    _, sharpened, _ = correct_sum_peaks(frame.analysed, frame.network, spectrometer().tuning)
    assert (np.abs(frame.sharpened - sharpened) < 0.1 * np.sqrt(frame.variance + 1)).all()


@pytest.mark.slow
def test_weights_of_format_1_give_right_areas_on_a_detector_that_drifts():
    samples = codes(0.1, decay_samples=3.3) - np.int16(900)
    assert_areas([spectrometer(FORMAT_1).results(samples)], 0.1)


@pytest.mark.parametrize(("on", "period"), [(20_000, 80_000), (5120, 10_240)])
def test_a_pulsed_beam_costs_no_area(on, period):
    frames = [measured(beam(on, period, seed)) for seed in range(4)]
    assert_areas(frames, 0.3 * np.mean(TIME % period < on))


@pytest.mark.parametrize("period", [FRAME, 20_000])
def test_a_changing_rate_is_weighed(period):
    mixed = np.where(TIME % period < period // 2, codes(0.28), codes(0.02))
    assert_areas([measured(mixed)], np.mean(np.where(TIME % period < period // 2, 0.28, 0.02)))


@pytest.mark.parametrize(("energy", "rate"), [(1600, 0.2), (2040, 0.01)])
def test_pulses_above_full_scale_are_counted_apart(energy, rate):
    lines = {90: 0.25, 330: 0.3, energy: 0.25}
    frame = measured(codes(rate, lines))
    assert frame.overflow == pytest.approx(0.25 * rate * FRAME, rel=0.06)
    assert_areas([frame], rate, lines, slack=0.02)


def test_a_weak_line_on_a_sum_peak_is_kept_and_none_is_made_there():
    region = metrics.peak_region(1024, 660, 1.5)
    for share in (0, 0.01):
        frames = [measured(codes(0.2, {330: 0.4, 660: share}, seed)) for seed in range(3)]
        found = region @ sum(frame.counts for frame in frames) / (3 * 0.2 * FRAME)
        assert found == pytest.approx(share, abs=0.002)


def test_a_weak_line_beside_a_strong_one_is_as_the_energy_filter_blurs_it():
    lines = {450: 0.05, 456: 0.005, 674: 0.005, 680: 0.05}
    frames = [spectrometer().frame(codes(0.2, lines, seed)) for seed in range(8)]
    counts, response = sum(f.counts for f in frames), sum(f.analysed.response for f in frames)
    pulses = 0.2 * FRAME * len(frames)
    truth = blurred(pulses * source(lines)[:1024], response, spectrometer().tuning)
    for centre in 456, 674:
        assert abs((counts - truth)[centre - 2 : centre + 3].sum()) < 0.1 * 0.005 * pulses


def test_sums_of_up_to_five_pulses_are_taken_out():
    counts = sum(measured(codes(0.3, {60: 0.9}, seed)).counts for seed in range(4))
    for pulses in (3, 4, 5):
        left = metrics.region(1024, 60 * pulses, 10) @ counts / counts.sum()
        assert abs(left) < 1.5e-3, pulses


@pytest.mark.parametrize(
    ("flag", "make"),
    [
        ("baseline_lost", lambda: np.random.default_rng(0).integers(-9000, 9000, FRAME)),
        ("decay_out_of_range", lambda: codes(0.05, decay_samples=4.3, pulse_samples=30)),
        ("noise_too_high", lambda: codes(0.05, noise_units=0.4)),
        ("rate_too_high", lambda: codes(0.55)),
        ("rate_unsteady", lambda: np.where(TIME % 2000 < 500, codes(0.3), codes(0))),
        ("pulses_rejected", lambda: codes(0.01) + np.roll(codes(0.01), 3) // 2),
    ],
)
def test_what_the_core_cannot_follow_is_flagged(flag, make):
    assert flag in measured(make()[:400_000]).flags


def test_the_firmware_equals_numpy_on_hard_frames():
    tuning, hard = spectrometer().tuning, hard_frames(changed(builtin(), frame_samples=9000).config)
    drifted = codes(0.25, decay_samples=3.2, noise_units=0.2)[:100_000]
    for name, samples in (hard | {"drifted": disturbed(drifted, CONFIG)}).items():
        frame = spectrometer().frame(samples)
        assert numpy_fault(CONFIG, tuning, samples, frame) is None, name
        if not frame.flags or name == "drifted":
            *spectra, overflow = correct_sum_peaks(frame.analysed, frame.network, tuning)
            ours = frame.counts, frame.sharpened
            np.testing.assert_allclose(ours, spectra, rtol=1e-3, atol=0.1, err_msg=name)
            assert frame.overflow == pytest.approx(overflow, rel=2e-3, abs=2), name


@pytest.mark.slow
def test_long_measured_pulses_keep_their_areas_and_energies():
    slow = {"pulse_samples": 200, "decay_samples": 25, "rise_samples": 3, "noise_units": 0.01}
    design = changed(builtin(), adc={"codes_per_unit": 200}, signal=slow)
    low_rate = Arrays({"codes": generated_stream(design, source="Mn-54", rate=3e-4)[0]})
    found = calibrate(CONFIG, [open_recording(low_rate)], front_end="views")
    config, detector, rng = found.config, found.detector, np.random.default_rng(0)
    tuning, chosen = tune(config, detector), rng.integers(len(detector.areas), size=20_000)
    samples = pile_up(config, detector, chosen, detector.areas[chosen], 1_400_000, rng)

    truth = np.bincount(np.rint(detector.areas[chosen]).astype(int), minlength=1024)[:1024]
    analysed = analyser(samples, config, tuning)
    counts, sharpened, _ = correct_sum_peaks(analysed, detector.resolved(truth) + 1e-9, tuning)
    line = metrics.region(1024, int(truth[700:].argmax()) + 700, 25, 25)
    assert sharpened.sum() == pytest.approx(truth.sum(), rel=0.03)
    assert line @ counts == pytest.approx(line @ truth, rel=0.08)

    drifted = disturbed(samples[:100_000], config)
    expected = reference.histograms(drifted, config, tuning.tracking)
    assert tuning.tracking.guard
    assert first_difference(config.views, expected, front_end(config, tuning)(drifted)) is None

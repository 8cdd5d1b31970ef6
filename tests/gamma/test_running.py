import csv

import numpy as np
import pytest

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Arrays
from pulsegate.files.spectra import read_spectrum
from pulsegate.instruments.gamma import metrics, reference
from pulsegate.instruments.gamma.commands.baselines import METHODS
from pulsegate.instruments.gamma.commands.running import run
from pulsegate.instruments.gamma.config import SPECTRUM_BINS
from pulsegate.instruments.gamma.signals.sources import named_spectrum
from pulsegate.instruments.gamma.signals.tuning import tuning_of
from support.spectrometer import builtin, changed, stream

FRAME = 2_048_000
TRACKING = tuning_of(builtin()).tracking


@pytest.fixture
def run_on(tmp_path):
    """Runs an array, and returns the summary, the frames' spectra and the table of frames."""

    def run_on(samples, design=None, **options):
        np.save(tmp_path / "stream.npy", samples)
        summary = run(design or builtin(), tmp_path / "stream.npy", tmp_path / "out.csv", **options)
        assert (tmp_path / "out.csv").read_text().startswith("frame,energy_kev,counts")
        rows = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)
        with (tmp_path / "out.frames.csv").open() as file:
            table = [{k: float(v) for k, v in row.items()} for row in csv.DictReader(file)]
        return summary, rows[:, 2].reshape(-1, SPECTRUM_BINS), table

    return run_on


def test_the_spectrum_is_the_sources_in_counts(run_on, tmp_path):
    config = builtin().config
    summary, [counts], [row] = run_on(stream("Cs-137", 0.1))
    assert counts.sum() == pytest.approx(0.1 * FRAME, rel=0.05)
    sharpened = np.genfromtxt(tmp_path / "out.csv", delimiter=",", names=True)["sharpened"]
    assert sharpened.sum() == pytest.approx(row["rate_per_sample"] * FRAME, rel=1e-3)
    assert counts.sum() == pytest.approx(sharpened[5:].sum(), rel=2e-3)
    assert summary["rate_cps"] == pytest.approx(1e6, rel=0.05)
    assert (300 + counts[300:].argmax() + 0.5) * config.kev_per_bin == pytest.approx(661.7, abs=2)
    assert metrics.kl(named_spectrum("Cs-137", config), sharpened) < 0.1

    raw, _, fast = reference.histograms(stream("Cs-137", 0.1), config, TRACKING)
    assert (row["samples"], row["live_time_s"]) == (FRAME, pytest.approx(0.2048))
    assert (row["raw_idle"], row["raw_total_energy"]) == (raw.idle, raw.total_energy)
    assert row["isolated_pulses"] == fast.isolated == summary["isolated_pulses"]


def test_sigma_follows_the_counts_and_a_sum_adds_variances():
    halves = run(builtin(), Arrays({"codes": stream()}), None, frame_samples=FRAME // 2)["columns"]
    summed = run(
        builtin(), Arrays({"codes": stream()}), None, frame_samples=FRAME // 2, summed=True
    )
    assert list(halves)[-4:] == ["counts", "sigma", "systematic", "sharpened"]
    variances, total = (c["sigma"] ** 2 - c["systematic"] ** 2 for c in (halves, summed["columns"]))
    np.testing.assert_allclose(total, variances.reshape(2, -1).sum(axis=0), atol=1e-6)
    # At this rate about half of the pulses can be measured.
    assert 2 < variances.sum() / halves["counts"].sum() < 3


def test_a_flagged_frame_is_named_and_left_out_unless_forced(run_on, caplog):
    length = 200_000
    codes = np.r_[stream()[:length], stream(rate=0.7)[:length], stream()[length : 2 * length]]
    summary, spectra, table = run_on(codes, frame_samples=length)
    assert (summary["flagged_frames"]["rate_too_high"], summary["left_out_frames"]) == ([1], 1)
    assert (summary["live_time_s"], summary["real_time_s"]) == pytest.approx((0.04, 0.06))
    assert summary["counts"] == pytest.approx(0.1 * 2 * length, rel=0.03)
    assert [(row["rate_too_high"], row["live_time_s"]) for row in table][1] == (1, 0)
    assert len(spectra) == 2
    assert "flagged frames are left out: in frame 1, " in caplog.text

    summary, spectra, _ = run_on(codes, frame_samples=length, force=True)
    assert (len(spectra), summary["left_out_frames"]) == (3, 0)
    assert "--force kept flagged frames: in frame 1, " in caplog.text
    with pytest.raises(PulsegateError, match=r"flagged every frame.*the rate is above the highest"):
        run_on(codes[length : 2 * length])


def test_a_known_rate_scales_the_counts_and_leaves_the_estimate(run_on):
    _, [estimated], [before] = run_on(stream())
    _, [known], [after] = run_on(stream(), known_rate=0.25)
    assert known.sum() / estimated.sum() == pytest.approx(0.25 / before["rate_per_sample"], 3e-4)
    assert metrics.kl(estimated, known) < 1e-6
    assert after["estimated_rate_per_sample"] == before["rate_per_sample"]


def test_a_short_last_frame_is_kept_and_announced(run_on, caplog):
    summary, spectra, table = run_on(stream(), frame_samples=900_000)
    assert [row["samples"] for row in table] == [900_000, 900_000, 248_000]
    assert spectra.sum(axis=1) == pytest.approx([90_000, 90_000, 24_800], rel=0.05)
    assert summary["samples"] == FRAME
    assert "the last frame is short, 248,000 samples" in caplog.text


def test_the_output_does_not_depend_on_the_number_of_threads(run_on):
    _, one, one_table = run_on(stream(), frame_samples=200_000, jobs=1)
    _, many, many_table = run_on(stream(), frame_samples=200_000, jobs=3)
    assert np.array_equal(one, many)
    assert one_table == many_table


def test_floats_are_signal_units(run_on):
    units = stream() / builtin().config.adc.codes_per_unit
    assert np.array_equal(run_on(units)[1], run_on(stream())[1])


@pytest.mark.parametrize("samples", [np.zeros(100, np.int16), np.zeros(1), "noise"])
def test_a_stream_without_pulses_has_no_counts(run_on, samples):
    summary, spectra, _ = run_on(stream(rate=0) if isinstance(samples, str) else samples)
    assert not spectra.any()
    assert summary["empty_frames"] == summary["frames"] == 1


@pytest.mark.parametrize("method", METHODS)
def test_classical_methods_need_no_weights(run_on, method):
    config, codes = builtin().config, stream()[:200_000]
    _, [counts], _ = run_on(codes, Design("untrained", config), method=method)
    expected = METHODS[method](reference.histograms(codes, config, TRACKING), config)
    np.testing.assert_allclose(counts, expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["sum.spe", "sum.N42"])
def test_analyser_formats_hold_the_sum_and_the_times(tmp_path, name):
    np.save(tmp_path / "in.npy", stream())
    options = {"frame_samples": FRAME // 2, "summed": True}
    summary = run(builtin(), tmp_path / "in.npy", tmp_path / name, **options)
    spectrum = read_spectrum(tmp_path / name)
    assert spectrum.counts.sum() == pytest.approx(summary["counts"], abs=1)
    assert spectrum.live_time_s == spectrum.real_time_s == pytest.approx(0.2048)
    np.testing.assert_allclose(spectrum.edges_kev, builtin().config.edges_kev, atol=1e-3)


def test_full_bins_are_announced(run_on, caplog):
    run_on(stream(), changed(builtin(), count_bits=4), method="uncorrected")
    assert "segments found their bin full" in caplog.text


def test_floats_clip_as_an_adc_would_and_are_announced(run_on, caplog):
    summary, _, _ = run_on(np.r_[stream()[:99_999] / 32, 2000.0])
    assert summary["clipped_samples"] >= 1
    assert "of 100,000 samples clipped the ADC" in caplog.text


def test_a_single_record_is_a_stream(run_on):
    assert np.array_equal(run_on(stream()[None])[1], run_on(stream())[1])


def test_a_misfit_is_refused_unless_forced(run_on, caplog):
    with pytest.raises(PulsegateError, match=r"not positive.*pulsegate train gamma --data"):
        run_on(-stream())
    assert run_on(-stream(), force=True)[0]["overridden_misfit"] == "its pulses are not positive"
    assert "--force took it, though it does not fit gamma: its pulses are not" in caplog.text


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda codes: codes.reshape(2000, -1), {}, "2,000 triggered records"),
        (lambda codes: np.r_[codes / 32, np.nan], {}, "sample 2048000 is NaN"),
        (lambda codes: np.r_[codes.astype(int), 40_000], {}, "sample 2048000 is 40000, beyond"),
        (lambda codes: np.r_[codes / 32, 1e9], {}, r"sample 2048000 is 1e\+09, far beyond"),
        (np.asarray, {"known_rate": 1e6}, "pulses a sample"),
        (np.asarray, {"known_rate": 0.0}, "pulses a sample"),
        (np.asarray, {"known_rate": 0.1, "method": "inversion"}, "takes no known rate"),
        (np.asarray, {"method": "magic"}, "choose from network, uncorrected"),
        (np.asarray, {"frame_samples": 0}, "a frame has 2 to"),
        (np.asarray, {"frame_samples": 3 * FRAME}, "frame_samples is over"),
    ],
)
def test_bad_input_is_refused_and_the_earlier_result_kept(
    run_on, tmp_path, change, options, message
):
    run_on(stream()[:100_000])
    earlier = (tmp_path / "out.csv").read_bytes()
    with pytest.raises(PulsegateError, match=message):
        run_on(change(stream()), **options)
    assert (tmp_path / "out.csv").read_bytes() == earlier


def test_codes_beyond_a_narrow_adc_are_refused(run_on):
    narrow = changed(builtin(), adc={"bits": 12})
    with pytest.raises(PulsegateError, match=r"sample 2 is 5000, beyond .* 12-bit ADC"):
        run_on(np.array([0, 0, 5000], np.int16), narrow)

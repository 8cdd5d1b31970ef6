"""A signal or a file that is not what the design was made for is followed, flagged or refused."""

from dataclasses import replace

import numpy as np
import pytest

import pulsegate
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Arrays
from pulsegate.files.recordings import open_recording
from pulsegate.instruments.gamma.signals.streams import code_reader
from support.hpge import pieces
from support.spectrometer import builtin, changed, stream

DESIGN, FRAME, CPS = "gamma-labr3", 400_000, 1e6
BASELINE = builtin(DESIGN).config.adc.baseline


def codes(frames=3, **changes):
    return pieces("labr3", CPS, [frames * FRAME], **changes)[0].codes


def ran(samples, **options):
    return pulsegate.run(DESIGN, samples, frame_samples=FRAME, **options)


def test_doubled_noise_is_followed_and_four_times_the_noise_is_flagged():
    usual, doubled = (ran(codes(noise_codes=noise))["frame_columns"] for noise in (2.5, 5))
    assert usual["threshold_codes"] == pytest.approx(15, rel=0.07)
    assert doubled["threshold_codes"][1:] == pytest.approx(28, rel=0.15)
    assert doubled["rate_cps"][1:] == pytest.approx(usual["rate_cps"][1:], rel=0.03)
    assert ran(codes(noise_codes=10), force=True)["flagged_frames"]["noise_too_high"] == [0, 1, 2]


@pytest.mark.parametrize(
    ("flag", "change"),
    [
        ("inverted", lambda part: 2 * BASELINE - part),
        ("stuck", lambda part: 0 * part + BASELINE),
        ("stuck", lambda part: 0 * part + BASELINE + 900),
    ],
)
def test_only_the_frame_with_a_flipped_or_stuck_signal_is_flagged(flag, change):
    samples, spell = codes(), slice(FRAME + 100_000, FRAME + 200_000)
    usual = ran(samples)["frame_columns"]
    samples[spell] = change(samples[spell])
    summary = ran(samples, force=True)
    assert summary["flagged_frames"][flag] == [1]
    assert {frame for frames in summary["flagged_frames"].values() for frame in frames} == {1}
    frames = summary["frame_columns"]
    assert frames["counts"][2] == pytest.approx(usual["counts"][2], rel=0.01)
    if flag == "stuck":
        assert frames["live_time_s"][1] == pytest.approx(0.75 * frames["real_time_s"][1], rel=0.01)


@pytest.mark.parametrize("rate", [0.01, 0.25])
@pytest.mark.parametrize(("flag", "factor"), [("inverted", -1), ("stuck", 0)])
def test_the_papers_signal_is_watched_likewise(flag, factor, rate):
    samples = stream(rate=rate)[: 3 * FRAME].copy()
    samples[FRAME + 100_000 : FRAME + 140_000] *= factor
    summary = pulsegate.run("gamma", samples, frame_samples=FRAME, force=True)
    assert summary["flagged_frames"][flag] == [1]
    assert {frame for frames in summary["flagged_frames"].values() for frame in frames} == {1}
    if flag == "stuck":
        live = summary["frame_columns"]["live_time_s"]
        assert live[1] == pytest.approx(0.9 * live[0], rel=0.005)


def test_codes_that_are_stored_as_floats_are_codes_and_volts_are_refused():
    samples = codes(1)
    whole = ran(samples)["columns"]["counts"]
    for floats in samples.astype(np.float32), samples + 0.25:
        assert np.array_equal(ran(floats)["columns"]["counts"], whole)
    with pytest.raises(PulsegateError, match="if they are volts"):
        ran(samples * 1e-4)


def test_integers_are_on_the_scale_of_the_floats_that_a_design_was_trained_on():
    def read(samples, **floats):
        design = changed(builtin(DESIGN), adc=builtin(DESIGN).config.adc.model_dump() | floats)
        design = replace(design, trained_config=design.config)
        return code_reader(design, open_recording(Arrays({"codes": samples})))(slice(None))

    own = codes(1)
    averaged = {"float_baseline": 500.25, "units_per_float": -4}
    np.testing.assert_array_equal(read(own, **averaged), own)
    np.testing.assert_allclose(read((own - float(BASELINE)) // 4 + 501, **averaged), own, atol=3)
    with pytest.raises(PulsegateError, match="far beyond the range"):
        read(own - 3000, float_baseline=0.1, units_per_float=-4000)


def test_records_of_the_other_polarity_or_another_sample_rate_are_refused(tmp_path):
    [piece] = pieces("labr3", 1e5, [200_000])
    times = piece.times[(piece.times > 200) & (piece.times < 199_000)].astype(int)
    records = piece.codes[times[:, None] + np.arange(-128, 128)]
    with pytest.raises(PulsegateError, match="its pulses are not negative"):
        pulsegate.run(DESIGN, 2 * BASELINE - records)
    for name, rate in ("slow", "2.5e8"), ("fast", "5e8"):
        np.save(tmp_path / f"{name}.npy", records)
        (tmp_path / f"{name}.npy.yaml").write_text(f"sample_rate_hz: {rate}")
    with pytest.raises(PulsegateError, match="it has 250 MS/s, and the design 500"):
        pulsegate.run(DESIGN, tmp_path / "slow.npy")
    with pytest.raises(PulsegateError, match="they have 250 and 500 MS/s"):
        pulsegate.train(DESIGN, data=sorted(tmp_path.glob("*.npy")), out=tmp_path / "design")

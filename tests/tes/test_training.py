import json

import numpy as np
import pytest

import pulsegate
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import write_ljh
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.instruments.tes.commands.comparison import compare
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.firmware.core import build_core
from pulsegate.instruments.tes.firmware.load import channel_load
from pulsegate.instruments.tes.firmware.tagging import FirmwareTagger
from pulsegate.instruments.tes.layout import Layout
from pulsegate.instruments.tes.signals.simulator import Detector
from pulsegate.instruments.tes.training.noise import autocovariance, block_covariance
from pulsegate.instruments.tes.training.train import train
from support.tes import saved, simulate, tes_design
from tes_common import unsaturated

NOISE = Detector(Generator()).noise(100, np.random.default_rng(0)).round() + 1000


def load_of(folder):
    return channel_load(tes_design(folder)).tobytes()


def signed_and_negative(codes):
    return (32767 - codes.astype(int)).astype(np.int16)


@pytest.mark.slow
def test_length_polarity_and_threshold_come_from_the_data_and_the_rtl_keeps_up(tmp_path):
    keys = {"record_samples": 131, "fault_fraction": 0.2, "bath_drift": 0}  # the most lanes
    file = saved(tmp_path, signed_and_negative(simulate(1200, **keys).codes))
    summary = train(tes_design(), [file], tmp_path / "out", keep_fraction=0.9)
    assert (summary["record_samples"], summary["polarity"]) == (131, "negative")
    provenance = json.loads((tmp_path / "out" / "trained.json").read_text())["provenance"]
    assert provenance["data"] == "records.npy"

    design, fresh = tes_design(tmp_path / "out"), simulate(2000, seed=2, **keys)
    codes = signed_and_negative(fresh.codes)
    tags = FirmwareTagger(design).tag(codes)
    assert tags.good[fresh.fault == 0].mean() == pytest.approx(0.9, abs=0.05)
    assert tags.whole[fresh.fault != 0].mean() < 0.05
    assert np.median(tags["baseline"]) == pytest.approx(32767 - 6000, abs=10)
    run = assert_matches_emulator(
        build_core(design), {"samples": codes[:300]}, last=131, trace=False
    )
    assert np.ptp(run.accepted["samples"]) == 300 * 131 - 1
    ends = run.outputs["results"].clocks.reshape(300, -1)[:, -1]
    assert np.ptp(ends - run.accepted["samples"][130::131]) < 40


@pytest.mark.slow
def test_the_same_data_give_the_same_weights(tmp_path):
    for name in ("a", "b"):
        pulsegate.train("tes", simulate(200).codes, out=tmp_path / name)
    assert load_of(tmp_path / "a") == load_of(tmp_path / "b")


@pytest.mark.slow
def test_identical_records_without_a_pre_trigger_give_a_working_design(tmp_path):
    pulse = unsaturated(
        Detector(Generator(record_samples=128)), np.array([5000.0]), np.array([2.0])
    )
    file = saved(tmp_path, np.tile(np.rint(1000 + pulse), (60, 1)))
    train(tes_design(), [file], tmp_path / "out")
    codes = np.load(file).astype(np.uint16)[:2]
    codes[1, 90:] += 50
    assert list(FirmwareTagger(tes_design(tmp_path / "out")).tag(codes).good) == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("noise_codes", "least", "most"), [(1e-9, 20_000, 60_000), (1, 30, 90), (1000, 20_000, 40_000)]
)
def test_fixed_point_follows_float_at_any_gain_and_noise(tmp_path, noise_codes, least, most):
    rng, detector = np.random.default_rng(0), Detector(Generator(noise_codes=noise_codes))

    def records(count):
        pulses = unsaturated(detector, rng.uniform(least, most, count), 256 + rng.random(count))
        return 2000 + 5 * noise_codes + pulses + detector.noise(count, rng)

    design = tes_design(model={"presamples": 256})
    train(design, [saved(tmp_path, np.rint(records(400)))], tmp_path / "design")
    second = np.r_[np.zeros(300), np.geomspace(0.1, 1, 100), np.ones(100)] * max(
        8 * noise_codes, 20
    )
    codes = np.rint(records(500) + unsaturated(detector, second, np.full(500, 700)))
    design = tes_design(tmp_path / "design")
    summary = compare(design, [saved(tmp_path, codes)], tmp_path / "report")
    assert summary["passed"], summary
    tags = FirmwareTagger(design).tag(codes.astype(np.uint16))
    judged = tags["judged"][400:] > 0
    assert tags.whole[:300].mean() >= 0.97 and judged.mean() > 0.8
    assert tags.whole[400:][judged].mean() < 0.05


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([NOISE], "no triggered pulse"),
        ([simulate(20).codes], "needs at least 40"),
        ([np.rint(1000 + NOISE + 5000 * np.exp(-np.arange(1024) / 99))], "do not rise"),
        ([np.full((100, 300), 7)], "0 records look like good pulses"),
        ([simulate(50).codes, simulate(50, record_samples=500).codes], "differ in length"),
    ],
)
def test_data_that_cannot_be_trained_on_is_refused(tmp_path, arrays, message):
    files = [saved(tmp_path, codes, f"{n}.npy") for n, codes in enumerate(arrays)]
    with pytest.raises(PulsegateError, match=message):
        train(tes_design(adc={"polarity": "positive"}), files, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_files_with_other_timing_do_not_train_together(tmp_path):
    for name, presamples in (("a.ljh", 256), ("b.ljh", 250)):
        write_ljh(tmp_path / name, simulate(50).codes, presamples=presamples, sample_period_s=1e-6)
    with pytest.raises(PulsegateError, match="pre-trigger length of 250"):
        pulsegate.train("tes", [tmp_path / "a.ljh", tmp_path / "b.ljh"], out=tmp_path / "out")


@pytest.mark.slow
def test_noise_comes_from_records_a_stream_or_the_channels_file_in_a_folder(tmp_path):
    header = {"presamples": 256, "sample_period_s": 7.2e-6}
    write_ljh(pulses := tmp_path / "run_chan2.ljh", simulate(200).codes, **header)
    (quiet := tmp_path / "quiet").mkdir()
    for number, codes in ((1, 2 * NOISE), (2, NOISE)):
        write_ljh(quiet / f"run0_chan{number}.noi", codes, **header)

    def weights(noise):
        pulsegate.train("tes", pulses, out=tmp_path / "out", noise=noise)
        return load_of(tmp_path / "out")

    stream = saved(tmp_path, NOISE.ravel())
    assert weights(quiet) == weights(quiet / "run0_chan2.noi") == weights(stream) != weights(None)
    write_ljh(tmp_path / "slow.ljh", NOISE, presamples=256, sample_period_s=1e-5)
    for noise, message in [
        (saved(tmp_path, simulate(50).codes, "pulses.npy"), "holds pulses"),
        (saved(tmp_path, NOISE[:5], "few.npy"), "too short"),
        (tmp_path / "slow.ljh", "sample period"),
        (tmp_path, "no noise file"),
    ]:
        with pytest.raises(PulsegateError, match=message):
            weights(noise)


def test_the_blocks_covariance_is_that_of_their_means():
    layout, detector = Layout(300, 70), Detector(Generator(record_samples=300))
    noise = detector.noise(4000, np.random.default_rng(0)).astype(float)
    differences = np.diff(np.eye(64), axis=0)  # an offset is left out
    for stretches in (noise, noise[:, :120]):
        predicted = differences @ block_covariance(autocovariance(stretches, 300), layout)
        measured = np.var(layout.means(noise) @ differences.T, axis=0)
        assert np.diag(predicted @ differences.T) == pytest.approx(measured, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least_good", "most_good"),
    [
        ("regression/regress_chan3.ljh", 0.8, 0.9),  # with a late second pulse, one is graded
        ("regression/regress_chan1.ljh", 0.97, 0.997),
        ("nsls2_2024/20240405_run0001_chan1.ljh", 0.97, 1),
    ],
)
def test_real_recordings_need_no_config(data_folder, tmp_path, name, least_good, most_good):
    file = data_folder / "tes" / "mass" / name
    train(tes_design(), [file], tmp_path / "design")
    summary = compare(tes_design(tmp_path / "design"), [file], tmp_path / "report")
    assert summary["passed"] and least_good <= summary["good"] / summary["records"] <= most_good


@pytest.mark.parametrize(
    "name", ["regression/regress_noise_chan1.ljh", "nsls2_2024/20240405_run0000_chan1.ljh"]
)
def test_real_noise_runs_are_refused(data_folder, tmp_path, name):
    with pytest.raises(PulsegateError, match="no triggered pulse"):
        train(tes_design(), [data_folder / "tes" / "mass" / name], tmp_path / "design")

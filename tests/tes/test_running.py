import numpy as np
import pytest

import pulsegate
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording, write_ljh
from pulsegate.instruments.tes.commands.running import run
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.signals.photons import Photons
from pulsegate.instruments.tes.signals.simulator import FAULTS, Detector
from support.off import read_off
from support.tes import FORMAT_1, rows_of, saved, simulate, tes_design


def test_tags_timestamps_and_good_records(tmp_path):
    data, source = simulate(2500), tmp_path / "a.ljh"
    times = 1.7e9 + np.arange(2500) * 0.012345
    write_ljh(source, data.codes, presamples=256, sample_period_s=7.2e-6, timestamps_s=times)
    summary = run(tes_design(), source, tmp_path / "a.csv", good_records=tmp_path / "good.ljh")

    rows = rows_of(tmp_path / "a.csv")
    assert list(rows[0]) == [
        *("record", "score", "good", "timestamp_s", "flags"),
        *("height", "arrival_samples", "baseline", "reason", "judged", "grade"),
    ]
    assert [int(row["record"]) for row in rows] == list(range(2500))
    assert np.abs([float(row["timestamp_s"]) for row in rows] - times).max() < 1e-6
    good = np.array([int(row["good"]) for row in rows], bool)
    assert np.array_equal(good, [float(row["score"]) <= summary["threshold"] for row in rows])
    good &= [row["grade"] == "0" for row in rows]
    assert good[data.fault == 0].mean() > 0.98 and good[data.fault != 0].mean() < 0.05
    assert np.array_equal(open_recording(tmp_path / "good.ljh").samples, data.codes[good])

    run(tes_design(), source, tmp_path / "one.csv", jobs=1, good_records=tmp_path / "good.ljh")
    run(tes_design(), source, tmp_path / "five.csv", jobs=5)
    assert (tmp_path / "one.csv").read_bytes() == (tmp_path / "five.csv").read_bytes()


def test_flat_and_clipped_records_are_bad_and_say_why(tmp_path):
    codes = simulate(6, fault_fraction=0).codes
    codes[0], codes[1], codes[2, 300], codes[3, 9] = 777, 65535, 65535, 0
    codes[4] = np.resize(codes[4, :250], 1024)  # a trigger on noise
    run(tes_design(), saved(tmp_path, codes), tmp_path / "a.csv")
    rows = rows_of(tmp_path / "a.csv")
    assert [row["flags"] for row in rows] == [
        *("flat", "flat+clipped", "clipped", "clipped", "flat", "")
    ]
    assert [row["good"] for row in rows] == list("000001")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda codes: codes[:, :500], "records of 500 samples, and tes takes 1024.*train tes"),
        (lambda codes: codes[:, :50], "takes 128 to 16384"),
        (lambda codes: codes.ravel(), "continuous stream"),
        (lambda codes: ~codes, "go down"),
        (lambda codes: np.where(np.arange(200)[:, None] == 101, np.nan, codes), "record 101.*NaN"),
    ],
)
def test_a_file_that_does_not_fit_leaves_the_earlier_result(tmp_path, spoil, message):
    codes, out = simulate(200).codes, tmp_path / "a.csv"
    run(tes_design(), saved(tmp_path, codes), out)
    earlier = out.read_bytes()
    with pytest.raises(PulsegateError, match=message):
        run(tes_design(), saved(tmp_path, spoil(codes), "other.npy"), out)
    assert out.read_bytes() == earlier


def test_outputs_that_cannot_be_written_are_refused_and_nothing_is_left(tmp_path):
    source, theirs = tmp_path / "a.ljh", tmp_path / "theirs.ljh"
    write_ljh(source, simulate(5).codes, presamples=256, sample_period_s=7.2e-6)
    theirs.write_text("not ours")
    for out, copy in [("b.ljh", None), ("a.csv", theirs), ("a.csv", source)]:
        with pytest.raises(PulsegateError):
            run(tes_design(), source, tmp_path / out, good_records=copy)
    assert not (tmp_path / "a.csv").exists() and theirs.read_text() == "not ours"


def test_a_file_that_is_not_ljh_is_refused(tmp_path):
    (tmp_path / "a.ljh").write_bytes(bytes(range(256)) * 20)
    with pytest.raises(PulsegateError, match="not an LJH file"):
        run(tes_design(), tmp_path / "a.ljh", tmp_path / "a.csv")


def test_records_of_another_detector_bring_advice(tmp_path, caplog):
    run(tes_design(), saved(tmp_path, simulate(20, noise_codes=100).codes), tmp_path / "a.csv")
    assert "pulsegate train tes --data" in caplog.text


@pytest.mark.parametrize("command", [pulsegate.run, pulsegate.compare])
@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"presamples": 256, "sample_period_s": 8e-6}, "sample period of 8e-06 s, and tes of 7.2e"),
        ({"presamples": 258, "sample_period_s": 7.2e-6}, "pre-trigger length of 258 .* of 256"),
    ],
)
def test_other_timing_is_refused_by_name(tmp_path, command, header, message):
    write_ljh(tmp_path / "a.ljh", simulate(5).codes, **header)
    with pytest.raises(PulsegateError, match=message):
        command("tes", tmp_path / "a.ljh", out=tmp_path / "out")


def test_a_bad_record_says_why():
    data = simulate(1500, fault_fraction=0.5)
    columns = pulsegate.run("tes", data.codes)["columns"]
    reason, tails = columns["reason"], data.fault == FAULTS.index("tail")
    # The tests that need no shape take a large tail for a pulse.
    reason[tails & ~columns["judged"] & (reason == "second pulse")] = "tail"
    reason[columns["grade"] > 0] = "second pulse"  # with room before it, the record is graded
    for fault, said, share in [
        ("none", "", 0.97),
        ("pile-up", "second pulse", 0.85),
        ("tail", "tail", 0.95),
        ("flux jump", "other", 0.9),
        ("clipping", "other", 1),
    ]:
        assert np.mean(reason[data.fault == FAULTS.index(fault)] == said) >= share, fault
    good = data.codes[data.fault == 0][:100].astype(int)
    doubles = (good + np.roll(good, 7, axis=1)) // 2
    assert np.mean(pulsegate.run("tes", doubles)["columns"]["reason"] == "rising edge") > 0.9


def test_arrival_and_baseline_are_measured_and_do_not_move_the_height():
    detector, late = Detector(Generator()), np.linspace(-2, 2, 200)
    typical = np.full(200, detector.config.position_spread / 2)
    photons = Photons(np.arange(200), 256.5 + late, np.full(200, 5900.0), typical)
    pulses = detector.signal(photons, np.zeros(200))
    columns = pulsegate.run("tes", np.rint(pulses + 3000 + 500 * late[:, None]))["columns"]
    assert columns["arrival_samples"] == pytest.approx(late, abs=0.06)
    assert columns["baseline"] == pytest.approx(3000 + 500 * late, abs=0.6)
    assert np.ptp(columns["height"][np.abs(late) < 0.5]) < 2
    assert columns["height"] == pytest.approx(columns["height"][100], rel=0.005)


def test_pulses_of_unknown_sizes_are_kept_unless_they_fail_a_test_that_needs_no_shape():
    detector, energies = Detector(Generator()), np.array([200, 5900, 15_000, 30_000.0])
    pulses = 1000 + detector.pulses(energies, np.full(4, 256.5))
    columns = pulsegate.run("tes", np.rint(pulses))["columns"]
    assert columns["good"].all() and list(columns["judged"]) == [False, True, False, False]
    assert np.all(np.diff(columns["height"]) > 0)
    piled = pulses + detector.pulses(np.full(4, 300.0), np.full(4, 800.0))
    columns = pulsegate.run("tes", np.rint(piled))["columns"]
    assert np.all((columns["reason"] == "second pulse") | (columns["grade"] > 0))


def test_run_warns_of_a_lost_line_and_of_a_lost_stretch(caplog):
    data = simulate(3000)
    assert pulsegate.run("tes", data.codes)["least_kept_by_height"] > 0.9 and not caplog.text
    spoiled = data.codes + 20 * (np.arange(1024) > 600).astype(np.uint16)
    pulsegate.run("tes", np.where(data.energy_ev[:, None] == 8047.8, spoiled, data.codes))
    assert "at heights of" in caplog.text and "of the way through" not in caplog.text
    summary = pulsegate.run("tes", np.vstack([data.codes[:2560], spoiled[2560:]]))
    assert "of the way through" in caplog.text and summary["least_kept_by_time"] < 0.1


@pytest.mark.parametrize("polarity", ["positive", "negative"])
def test_an_off_file_holds_the_columns_and_a_model_that_redraws_the_records(tmp_path, polarity):
    data, source = simulate(300, source="mn-kalpha"), tmp_path / "run_chan12.ljh"
    codes, times = data.codes if polarity == "positive" else ~data.codes, 1.7e9 + np.arange(300) / 8
    write_ljh(source, codes, presamples=256, sample_period_s=7.2e-6, timestamps_s=times)
    design = tes_design(adc={"polarity": polarity})
    run(design, source, tmp_path / "a.off")
    columns = run(design, source, None)["columns"]

    header, projectors, basis, records = read_off(tmp_path / "a.off")
    assert (header["ChannelNumberMatchingName"], header["FramePeriodSeconds"]) == (12, 7.2e-6)
    assert set(records["samples"]) == {1024} and set(records["presamples"]) == {256}
    assert np.array_equal(records["posix_ns"], np.rint(times * 1e6).astype(int) * 1000)
    assert np.array_equal(records["frame"], np.rint(times / 7.2e-6))
    assert records["pretrigger_mean"] == pytest.approx(columns["baseline"])
    _, _, height, score, good, grade = records["coefficients"].T
    assert (height, score) == (pytest.approx(columns["height"]), pytest.approx(columns["score"]))
    assert np.array_equal(good, columns["good"]) and np.array_equal(grade, columns["grade"])
    good = columns["good"] & (grade == 0)
    # One projector is exact for the average pulse alone, since this sensor saturates.
    assert projectors[:3] @ basis[:, :3] == pytest.approx(np.eye(3), abs=0.02)
    assert (codes @ projectors[2])[good] == pytest.approx(height[good], rel=0.02)
    assert np.abs(records["coefficients"] @ basis.T - codes)[good].max() < 0.04 * height.mean()
    assert 1 < np.median(records["residual_rms"]) < 20


def test_the_dense_network_has_no_off_file(tmp_path):
    with pytest.raises(PulsegateError, match="gives no heights"):
        run(tes_design(FORMAT_1), saved(tmp_path, simulate(5).codes), tmp_path / "a.off")

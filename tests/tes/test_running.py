import csv

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording, write_ljh
from pulsegate.instruments.tes.commands.running import run
from support.tes import saved, simulate, tes_design


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_tags_timestamps_and_good_records(tmp_path):
    data, source = simulate(2500), tmp_path / "a.ljh"
    times = 1.7e9 + np.arange(2500) * 0.012345
    write_ljh(source, data.codes, presamples=256, sample_period_s=7.2e-6, timestamps_s=times)
    summary = run(tes_design(), source, tmp_path / "a.csv", good_records=tmp_path / "good.ljh")

    rows = rows_of(tmp_path / "a.csv")
    assert list(rows[0]) == ["record", "score", "good", "timestamp_s", "flags"]
    assert [int(row["record"]) for row in rows] == list(range(2500))
    assert np.abs([float(row["timestamp_s"]) for row in rows] - times).max() < 1e-6
    good = np.array([int(row["good"]) for row in rows], bool)
    assert np.array_equal(good, [float(row["score"]) <= summary["threshold"] for row in rows])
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
    write_ljh(source, simulate(5).codes, presamples=256, sample_period_s=1e-6)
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

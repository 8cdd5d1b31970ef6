"""The commands from Python: arrays in, arrays out, and errors that name the argument."""

import csv
import inspect

import numpy as np
import pytest

import pulsegate
from pulsegate import PulsegateError
from pulsegate.cli import COMMANDS
from pulsegate.files.recordings import open_recording


def read_columns(file):
    with file.open() as table:
        names, *rows = csv.reader(table)
    return dict(zip(names, zip(*rows, strict=True), strict=True))


def assert_same_columns(returned, written):
    assert list(returned) == list(written)
    for name, values in returned.items():
        if values.dtype.kind in "UO":
            assert values.tolist() == list(written[name])
        else:
            expected = [float(cell or "nan") for cell in written[name]]
            np.testing.assert_allclose(values, expected, rtol=1e-6, atol=1e-3, err_msg=name)


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    file = tmp_path_factory.mktemp("tes") / "pulses.ljh"
    pulsegate.generate("tes", out=file, records=600)
    return np.array(open_recording(file).samples)


def test_an_array_of_records_gives_the_columns_that_its_file_gives(records, tmp_path):
    np.save(tmp_path / "records.npy", records)
    written = pulsegate.run("tes", tmp_path / "records.npy", out=tmp_path / "tags.csv")
    returned = pulsegate.run("tes", records)
    columns = returned.pop("columns")
    assert returned == written
    assert_same_columns(columns, read_columns(tmp_path / "tags.csv"))
    assert len(records[columns["good"]]) == written["good"] < len(records)
    assert records.flags.writeable


def test_the_layout_of_an_array_in_memory_changes_nothing(records):
    expected = pulsegate.run("tes", records)["columns"]["score"]
    for same in (np.asfortranarray(records), records.astype(">u2"), records.astype(float)):
        np.testing.assert_array_equal(pulsegate.run("tes", same)["columns"]["score"], expected)


def test_a_stream_gives_the_spectra_that_its_file_gives(tmp_path):
    pulsegate.generate("gamma", out=tmp_path / "stream.npy", frames=2)
    pulsegate.run("gamma", tmp_path / "stream.npy", out=tmp_path / "spectra.csv")
    returned = pulsegate.run("gamma", np.load(tmp_path / "stream.npy"))
    assert_same_columns(returned["columns"], read_columns(tmp_path / "spectra.csv"))
    frames = read_columns(tmp_path / "spectra.frames.csv")
    assert_same_columns(returned["frame_columns"], frames)


@pytest.mark.slow
def test_train_and_compare_take_arrays(records, tmp_path):
    pulsegate.train("tes", [records[:300], records[300:]], out=tmp_path / "design")
    summary = pulsegate.compare(tmp_path / "design", records, out=tmp_path / "report")
    assert summary["passed"]
    assert summary["records"] == len(records)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pulsegate.run(3, "a.ljh"), "design must be a built-in name or a path, not int"),
        (lambda: pulsegate.run("tes", [[1, 2]]), "file must be a path or a NumPy array, not list"),
        (lambda: pulsegate.train("tes", ["a.ljh", 2], out="x"), r"data\[1\] must be a path"),
        (lambda: pulsegate.compare("tes", out=None), "out must be a path, not NoneType"),
        (lambda: pulsegate.sim("tes", np.zeros(3)), "files must be a path"),
        (lambda: pulsegate.generate("tes", out="x", seed="1"), "seed must be a whole number"),
        (lambda: pulsegate.generate("tes", out="x", records=2.5), "records must be a whole"),
        (lambda: pulsegate.run("gamma", "a.npy", summed="no"), "summed must be True or False"),
    ],
)
def test_a_wrong_type_names_its_argument(call, message):
    with pytest.raises(TypeError, match=message):
        call()


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((0, 1024)), "the array: no samples"),
        (np.zeros((4, 1024), complex), "the array: its values are of type complex128"),
        (np.ma.masked_equal(np.eye(4), 1), "file has masked values"),
    ],
)
def test_an_unusable_array_is_one_error(array, message):
    with pytest.raises(PulsegateError, match=message):
        pulsegate.run("tes", array)


@pytest.mark.parametrize("command", [pulsegate.train, pulsegate.compare, pulsegate.sim])
def test_a_pattern_that_matched_nothing_does_not_mean_generated_data(command, tmp_path):
    for nothing in ([], tmp_path.glob("*.ljh")):
        with pytest.raises(PulsegateError, match="empty list"):
            command("tes", nothing, out=tmp_path / "result")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_summary_says_when_its_data_were_generated(records, tmp_path):
    assert "generated" in pulsegate.compare("tes", out=tmp_path / "a")["data"]
    assert "generated" not in pulsegate.compare("tes", records, out=tmp_path / "b").get("data", "")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_docstring_describes_each_argument(command):
    function = getattr(pulsegate, command)
    lines = inspect.getdoc(function).splitlines()
    described = {line.partition(" : ")[0].lstrip("*") for line in lines}
    assert {"Returns", *inspect.signature(function).parameters} <= described


def test_a_frame_of_one_sample_is_refused():
    with pytest.raises(PulsegateError, match="--frame-samples must be at least 2, not 1"):
        pulsegate.run("gamma-hpge", np.zeros(100, np.int16), frame_samples=1)

import os
import subprocess
import sys

import pytest

import pulsegate


def command(*words, python=()):
    line = [sys.executable, *python, "-m", "pulsegate", *map(str, words)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def imported(*words):
    done = command(*words, python=["-X", "importtime"])
    assert done.returncode == 0, done.stderr[-2000:]
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_a_reader_that_stops_early_causes_no_traceback(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    line = [sys.executable, "-m", "pulsegate", "generate", "tes", "--out", tmp_path / "a.ljh"]
    done = subprocess.run(line, stdout=writer, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")


def test_help_loads_nothing_heavy():
    modules = imported("--help")
    assert "argparse" in modules
    assert not modules & {"numpy", "pydantic", "tensorflow"}


@pytest.mark.parametrize(("design", "file"), [("tes", "pulses.ljh"), ("gamma", "stream.npy")])
def test_run_with_a_warm_cache_loads_no_tensorflow(tmp_path, design, file):
    pulsegate.generate(design, out=tmp_path / file)
    pulsegate.run(design, tmp_path / file, out=tmp_path / "api.csv")
    modules = imported("run", design, tmp_path / file, "--out", tmp_path / "cli.csv")
    assert "numpy" in modules
    assert not modules & {"tensorflow", "keras", "hls4ml", "matplotlib", "numba"}
    assert (tmp_path / "cli.csv").read_bytes() == (tmp_path / "api.csv").read_bytes()


@pytest.mark.slow
def test_comparing_the_tagger_again_loads_no_tensorflow(tmp_path):
    pulsegate.compare("tes", out=tmp_path)
    modules = imported("compare", "tes", "--out", tmp_path)
    assert "matplotlib" in modules and not modules & {"tensorflow", "keras"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["hls", "nothing"], "no design nothing: give a YAML file"),
        (["hls", "tes", "--only", "histogram"], "--only does not apply"),
        (["hls", "gamma", "--only", "nothing"], "--only takes"),
        (["run", "tes", "absent.ljh"], "absent.ljh"),
        (["run", "tes", "absent.ljh", "--summed"], "--summed does not apply"),
        (["run", "tes", "absent.ljh", "--jobs", "0"], "--jobs must be at least 1"),
        (["sim", "tes", "a.ljh", "--soak", "9"], "--soak makes its own data"),
        (["sim", "tes", "--soak", "9", "--waves"], "--waves does not apply with --soak"),
        (["sim", "gamma", "--soak", "9", "--full-frames", "1"], "--full-frames does not apply"),
        (["generate", "gamma", "--rate", "nan"], "--rate must be a finite number"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(tmp_path, words, message):
    done = command(*words, "--out", tmp_path / "result")
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert line.startswith("pulsegate: error: ")
    assert message in line
    assert not list(tmp_path.iterdir())


def test_the_api_refuses_an_unknown_keyword(tmp_path):
    with pytest.raises(TypeError, match="sead"):
        pulsegate.generate("tes", out=tmp_path / "x.ljh", sead=1)


def test_the_api_raises_its_own_error_for_the_file_system(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(pulsegate.PulsegateError, match="file"):
        pulsegate.generate("tes", out=tmp_path / "file" / "x.ljh")
    with pytest.raises(pulsegate.PulsegateError, match="names a folder"):
        pulsegate.generate("tes", out=tmp_path)

"""`hls --board` and `acquire` on the instruments, with a simulated board."""

import pulsegate.network.keras_setup

# isort: split
import os
import pty
import signal
import subprocess
import sys
import time

import keras
import numpy as np
import pytest
import qkeras
import yaml

import pulsegate
from pulsegate import PulsegateError, cli
from pulsegate.boards import Acquisition, SimulatedBoard
from pulsegate.instruments import instrument_of, open_design
from support.boards import cable
from support.tes import rows_of, simulate
from support.topologies import with_random_weights

SAMPLES, HIGHEST = 256, 2**14 - 1
PATIENT = 300  # seconds


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    """A triggered TES channel at 125 MS/s, a stream with three pulses, and a board that sees it."""
    root = tmp_path_factory.mktemp("tagger")
    generator = {"record_samples": SAMPLES, "sample_period_s": 8e-9}
    keys = {"array": {"channels": 1}, "target": {"clock_mhz": 125}, "generator": generator}
    (root / "tes.yaml").write_text(yaml.safe_dump({"instrument": "tes", **keys}))
    pulsegate.generate(root / "tes.yaml", out=root / "records.ljh", records=300)
    pulsegate.train(root / "tes.yaml", root / "records.ljh", out=root / "design")

    records = simulate(50, fault_fraction=0, **generator).codes
    records = records[np.argsort(records.max(1))[[0, 1, -1]]]
    records = records - records[:, :1] + records[0, 0]  # a step between them would trigger
    assert records[1].max() < HIGHEST < records[2].max()
    stream = np.pad(records, [(0, 0), (SAMPLES, 0)], "edge").ravel().clip(max=HIGHEST)
    stream = np.pad(stream, (0, SAMPLES + 1), "edge")
    design = open_design(root / "design")
    core = instrument_of(design).build_core(design, {})
    with SimulatedBoard(core, "redpitaya", adc=stream.astype(int) - 2**13) as board:
        yield root / "design", stream, board.port


@pytest.mark.slow
def test_the_taggers_files_are_those_of_run_once_its_weights_are_loaded(tagger, tmp_path):
    design, stream, port = tagger
    ran = pulsegate.run(design, stream, out=tmp_path / "run.csv")
    got = pulsegate.acquire(design, stream, out=tmp_path / "b.csv", port=port, timeout=PATIENT)
    assert got["passed"] and ran["records"] == 3 and ran["good"]
    assert ran.items() <= got.items()
    for suffix in (".csv", ".channels.csv"):
        assert (tmp_path / f"b{suffix}").read_text() == (tmp_path / f"run{suffix}").read_text()


@pytest.mark.slow
def test_the_adcs_pulses_are_measured_and_kept_when_the_link_is_lost(
    tagger, tmp_path, capsys, monkeypatch
):
    design, stream, port = tagger
    heights, shown = pulsegate.run(design, stream)["columns"]["height"][:2], [0]
    monkeypatch.setattr(Acquisition, "show_spectrum", lambda _, c, *axis: shown.append(c.sum()))
    with cable(port, to_host=lambda data: None if shown[-1] >= 3 else data) as short:
        words = ["--port", short, "--timeout", PATIENT, "--seconds", 0.01]
        assert cli.main(list(map(str, ["acquire", design, *words, "--out", tmp_path / "b.csv"])))
    assert "ended: link lost" in capsys.readouterr().out
    rows = rows_of(tmp_path / "b.csv")
    assert set(heights) <= {float(row["height"]) for row in rows}
    assert any("clipped" in row["flags"] for row in rows)
    assert "live_time_s" not in (tmp_path / "b.channels.csv").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("end", ["kill", "closed terminal"])
def test_a_run_that_is_cut_off_leaves_its_results_and_the_earlier_ones(tagger, tmp_path, end):
    design, stream, port = tagger
    pulsegate.run(design, stream, out=(out := tmp_path / "b.csv"))
    earlier, (terminal, own_end) = out.read_text(), pty.openpty()
    words = ["acquire", design, "--port", port, "--timeout", PATIENT, "--out", out]
    with subprocess.Popen(
        [sys.executable, "-m", "pulsegate", *map(str, words)],
        stdout=own_end,
        stderr=own_end,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        os.close(own_end)
        while not (any(tmp_path.glob("before-*/b.csv")) and len(list(tmp_path.glob("b.*"))) == 2):
            os.read(terminal, 1 << 16)  # raises if the process has ended
        os.close(terminal)
        for number in [signal.SIGKILL] if end == "kill" else [signal.SIGHUP] * 3:
            process.send_signal(number)
            time.sleep(0.02)
    assert process.returncode == (-signal.SIGKILL if end == "kill" else 0)
    assert [path.read_text() for path in tmp_path.glob("before-*/b.csv")] == [earlier]
    [channel] = rows_of(tmp_path / "b.channels.csv")
    assert len(rows_of(out)) == int(channel["records"]) > 0
    assert float(channel["live_time_s"]) > 0
    if end == "kill":  # what it left must not block the next run
        again = pulsegate.acquire(design, stream, out=out, port=port, timeout=PATIENT)
        assert (out.read_text(), "earlier_files" in again) == (earlier, True)


@pytest.mark.slow
def test_a_design_is_trained_on_what_the_board_itself_recorded(tagger, tmp_path):
    """The quick form of benchmarks/new_board.py."""
    design, _, _ = tagger
    generator = {"record_samples": SAMPLES, "sample_period_s": 8e-9}
    records = simulate(200, fault_fraction=0, **generator).codes.astype(int)
    records = records[records.max(1) < HIGHEST]
    stream = np.pad(records - records[:, :1], [(0, 0), (SAMPLES, 0)]).ravel() + records[0, 0]
    opened = open_design(design)
    core, raw = instrument_of(opened).build_core(opened, {}), tmp_path / "raw.npy"
    with SimulatedBoard(core, "redpitaya", adc=stream - 2**13, server=True, pause_s=0) as board:
        words = ["--port", board.port, "--timeout", PATIENT, "--record", raw, "--trigger", 200]
        words += ["--records", 150, "--record-samples", SAMPLES]
        assert cli.main(list(map(str, ["acquire", design, *words]))) == 0
    pulsegate.train(design.with_name("tes.yaml"), raw, out=tmp_path / "own")
    ran = pulsegate.run(tmp_path / "own", stream - 2**13)["columns"]
    assert len(ran["height"]) >= len(records) - 1
    peaks = (records.max(1) - records[:, 0])[: len(ran["height"])]
    assert np.corrcoef(ran["height"], peaks)[0, 1] > 0.99


@pytest.mark.slow
def test_a_models_rows_are_those_of_run(tmp_path, capsys):
    source = keras.Input((3,))
    x = qkeras.QActivation("quantized_bits(8,1)")(source)
    y = qkeras.QDense(40, kernel_quantizer="quantized_bits(6,0,alpha=1)", use_bias=False)(x)
    with_random_weights(keras.Model(source, [x, y])).save(model := tmp_path / "model.keras")
    np.save(values := tmp_path / "in.npy", np.random.default_rng(0).uniform(-1, 1, (50, 3)))
    pulsegate.run(model, values, out=tmp_path / "run.csv")
    words = [
        "acquire",
        model,
        "--port",
        "simulated",
        "--replay",
        values,
        "--out",
        tmp_path / "b.csv",
    ]
    assert cli.main(list(map(str, words))) == 0
    assert (tmp_path / "b.csv").read_text() == (tmp_path / "run.csv").read_text()
    assert "ended: complete" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("acquire", {}, "name the board's --port"),
        ("acquire", {"port": "simulated", "replay": "a.ljh", "seconds": 1}, "not for --replay"),
        ("acquire", {"port": "simulated", "replay": "."}, "one recording at a time"),
        ("acquire", {"port": "simulated"}, "takes triggered records"),
        ("acquire", {"port": "simulated", "burst": 9}, "add --record FILE"),
        ("acquire", {"port": "simulated", "record": "a.npy"}, "--out does not apply with --record"),
        ("hls", {"baud": 9600}, "add --board"),
        ("hls", {"board": "zedboard"}, "no board zedboard"),
    ],
)
def test_options_that_do_not_go_together_are_refused(tmp_path, command, options, message):
    with pytest.raises(PulsegateError, match=message):
        getattr(pulsegate, command)("tes", out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()

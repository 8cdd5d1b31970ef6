import pulsegate.network.keras_setup

# isort: split
import json

import keras
import numpy as np
import pytest
import qkeras

import pulsegate
from pulsegate import PulsegateError
from pulsegate.firmware.emulator import Emulator
from pulsegate.instruments import open_design
from pulsegate.instruments.custom.firmware import build_core
from pulsegate.network.keras_models import evaluate_layers
from support.topologies import random_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    file = tmp_path_factory.mktemp("my models") / "model.keras"
    random_model(4).save(file)
    return file


def test_every_command_takes_a_model_file(model, tmp_path):
    pulsegate.generate(model, out=tmp_path / "in.npy", records=20)
    assert pulsegate.run(model, tmp_path / "in.npy", out=tmp_path / "out.csv")["records"] == 20
    loaded = keras.saving.load_model(model)
    expected = evaluate_layers(loaded, [np.load(tmp_path / "in.npy")])[loaded.layers[-1].name]
    table = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(table[:, 1:], expected.reshape(20, -1))

    assert pulsegate.compare(model, tmp_path / "in.npy", out=tmp_path / "report")["passed"]
    assert pulsegate.sim(model, tmp_path / "in.npy", out=tmp_path / "sim")["tests"] == 2
    pulsegate.hls(model, out=tmp_path / "ip", flow="open")
    report = json.loads((tmp_path / "ip" / "report.json").read_text())
    assert report["resources"]["lut"] > 0
    assert all((tmp_path / "ip" / file).is_file() for file in report["verilog"])


def test_codes_beyond_the_input_format_saturate_and_are_counted(model):
    core = build_core(open_design(model))
    codes = np.zeros(core.item_samples, np.int16)
    codes[:2] = 32767, -32768
    [inner] = core.kernels[0].outputs
    assert inner.word.bits < 16
    got = Emulator(core).run({"samples": codes}, last=codes < 0, taps=[inner.name])
    assert got.streams[inner.name][:2].tolist() == [inner.word.high, inner.word.low]
    assert got.counters == {"samples_clipped": 2, "samples_misframed": 1}


def test_bad_inputs_get_one_clear_error(model, tmp_path):
    pulsegate.generate(model, out=tmp_path / "good.npy")
    np.save(tmp_path / "nan.npy", np.load(tmp_path / "good.npy") * np.nan)
    np.save(tmp_path / "shape.npy", np.zeros((3, 1009)))
    (tmp_path / "text.npy").write_text("1,2,3")
    for name, message in {"nan": "NaN", "shape": "the model takes", "text": "not a .npy"}.items():
        with pytest.raises(PulsegateError, match=message):
            pulsegate.run(model, tmp_path / f"{name}.npy", out=tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()

    (tmp_path / "broken.keras").write_text("not a model")
    with pytest.raises(PulsegateError, match="does not load"):
        pulsegate.hls(tmp_path / "broken.keras", out=tmp_path / "ip")
    with pytest.raises(PulsegateError, match="train it in Keras"):
        pulsegate.train(model, out=tmp_path / "trained")


def test_a_model_named_in_a_config_must_be_a_keras_file_too(tmp_path):
    (tmp_path / "old.h5").touch()
    (tmp_path / "mine.yaml").write_text("instrument: model\nmodel: old.h5")
    for design in ("old.h5", "mine.yaml"):
        with pytest.raises(PulsegateError, match="safe mode"):
            pulsegate.hls(tmp_path / design, out=tmp_path / "ip")


@pytest.fixture(scope="module")
def difference(tmp_path_factory):
    """Two inputs of one shape; only the first has a quantizer."""
    first, second = keras.Input((2,), name="first"), keras.Input((2,), name="second")
    output = keras.layers.Subtract()([qkeras.QActivation("quantized_bits(8,3)")(first), second])
    keras.Model([first, second], output).save(file := tmp_path_factory.mktemp("two") / "m.keras")
    return file


def test_named_arrays_go_to_the_inputs_of_their_names(difference, tmp_path):
    np.savez(tmp_path / "in.npz", second=[[1, 2]], first=[[5, 100]])
    summary = pulsegate.run(difference, tmp_path / "in.npz", out=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "0,4.0,5.9375"
    report = pulsegate.compare(difference, tmp_path / "in.npz", out=tmp_path / "report")
    assert summary["clipped_inputs"] == report["clipped_inputs"] == 1
    assert report["layers"][-1]["max_error"] == 98 - 5.9375

    np.savez(tmp_path / "in.npz", second=[[1, 2]], frist=[[5, 6]])
    with pytest.raises(PulsegateError, match="the model's inputs are first, second"):
        pulsegate.run(difference, tmp_path / "in.npz", out=tmp_path / "out.csv")


@pytest.mark.parametrize("command", [pulsegate.run, pulsegate.compare])
def test_an_input_is_not_clipped_where_the_model_would_not_clip_it(difference, tmp_path, command):
    np.savez(tmp_path / "in.npz", [[1, 2]], [[5, 1000]])
    with pytest.raises(PulsegateError, match=r"holds 1000, beyond .* after layer second"):
        command(difference, tmp_path / "in.npz", out=tmp_path / "out")

import pulsegate.network.keras_setup

# isort: split
import json
import subprocess
import sys

import keras
import numpy as np
import pytest
import qkeras

import pulsegate
from pulsegate import PulsegateError
from pulsegate.firmware.emulator import Emulator
from pulsegate.instruments import open_design
from pulsegate.instruments.custom.firmware import Firmware
from support.topologies import with_random_weights


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    file = tmp_path_factory.mktemp("my models") / "model.keras"
    weights = dict.fromkeys(["kernel_quantizer", "bias_quantizer"], "quantized_bits(6,0,alpha=1)")
    source = keras.Input((6, 2))
    x = qkeras.QActivation("quantized_bits(8,1)")(source)
    y = qkeras.QConv1D(2, 3, padding="same", activation="quantized_relu(6,2)", **weights)(x)
    with_random_weights(keras.Model(source, keras.layers.Add()([x, y]))).save(file)
    return file


@pytest.mark.slow
def test_every_command_takes_a_model_file(model, tmp_path):
    pulsegate.generate(model, out=tmp_path / "in.npy", records=20)
    assert pulsegate.run(model, tmp_path / "in.npy", out=tmp_path / "out.csv")["records"] == 20
    expected = np.asarray(keras.saving.load_model(model)(np.load(tmp_path / "in.npy")))
    table = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(table[:, 1:], expected.reshape(20, -1))

    assert pulsegate.compare(model, tmp_path / "in.npy", out=tmp_path / "report")["bit_for_bit"]
    assert pulsegate.sim(model, tmp_path / "in.npy", out=tmp_path / "sim")["tests"] == 2
    pulsegate.hls(model, out=tmp_path / "ip", flow="open")
    report = json.loads((tmp_path / "ip" / "report.json").read_text())
    assert report["resources"]["lut"] > 0
    assert all((tmp_path / "ip" / file).is_file() for file in report["verilog"])


def test_codes_beyond_the_input_format_saturate_and_are_counted(model):
    core = Firmware.of(open_design(model)).core()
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
def test_a_float_input_takes_its_format_from_data_and_is_never_clipped(
    difference, tmp_path, command
):
    np.savez(small := tmp_path / "small.npz", [[1, 2]], [[5, 6]])
    np.savez(large := tmp_path / "large.npz", [[1, 2]], [[5, 1000]])
    assert command(difference, large, out=tmp_path / "out")["clipped_inputs"] == 0

    config = tmp_path / "pinned.yaml"
    config.write_text(f"instrument: model\nmodel: {difference}\nformats_from: small.npz")
    for design, options in ((difference, {"formats_from": small}), (config, {})):
        with pytest.raises(PulsegateError, match=r"second holds 1000, .* ap_fixed<16,5>"):
            command(design, large, out=tmp_path / "out", **options)


def test_hls_refuses_a_float_input_that_has_no_format(difference, tmp_path):
    with pytest.raises(PulsegateError, match=r"input second has no .* Give --formats-from"):
        pulsegate.hls(difference, out=tmp_path / "ip")
    assert not (tmp_path / "ip").exists()


def test_a_command_s_data_change_no_format_that_hls_would_choose_without_them(tmp_path):
    stack = [qkeras.QActivation("quantized_bits(12,5)"), *map(keras.layers.Dense, (3, 2))]
    with_random_weights(keras.Sequential([keras.Input((4,)), *stack])).save(tmp_path / "m.keras")
    np.save(small := tmp_path / "small.npy", np.full((3, 4), 1 / 64))

    def formats(**options):
        return Firmware.of(open_design(tmp_path / "m.keras"), **options).network.outputs[0].format

    assert formats(data=[small]) == formats() != formats(formats_from=small)


def test_an_input_that_two_quantizers_read_is_rounded_once(tmp_path):
    source = keras.Input((1,))
    quantizers = ["quantized_bits(3,2,alpha=1)", "quantized_bits(8,5,alpha=1)"]
    both = keras.layers.Concatenate()([qkeras.QActivation(q)(source) for q in quantizers])
    (model := keras.Model(source, both)).save(tmp_path / "two.keras")
    values = np.append([0.6, 1.4, 2.6, -0.6], np.arange(-40, 40, 1 / 80))[:, None]
    columns = pulsegate.run(tmp_path / "two.keras", values)["columns"]
    assert columns["results_0"][:4].tolist() == [1, 1, 3, -1]
    np.testing.assert_array_equal(
        [columns["results_0"], columns["results_1"]], np.transpose(model(values))
    )


def test_the_verdict_is_bit_for_bit_only_where_it_is_so(difference, tmp_path):
    def verdict(second):
        data = {"first": np.array([[1.0, 2.0]]), "second": np.array([second])}
        return pulsegate.compare(difference, data, out=tmp_path / "report")

    assert "equals Keras bit for bit" in verdict([0.25, 3])["verdict"]
    rounded = verdict([0.3, 3000])
    assert "bit for bit" not in rounded["verdict"]
    assert "Cause: input second is rounded to ap_fixed<25,14>" in rounded["verdict"]
    assert (rounded["passed"], rounded["differing_outputs"]) == (True, 1)
    assert rounded["max_error"] == pytest.approx(0.3 - 614 / 2048, abs=1e-6)


def test_a_precision_that_costs_too_much_fails_and_saturates(tmp_path):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, name="gain")])
    model.set_weights([np.array([[3.1]]), np.zeros(1)])
    model.save(tmp_path / "gain.keras")
    (config := tmp_path / "gain.yaml").write_text(
        "instrument: model\nmodel: gain.keras\nhls_config: {Model: {Precision: 'ap_fixed<8,3>'}}"
    )
    values = np.array([[-3.0], [1.0], [3.0]])
    ran = pulsegate.run(config, values)
    assert ran["columns"]["results_0"].tolist() == [-4, 99 / 32, 127 / 32]
    assert ran["saturated_values"] == 2
    report = pulsegate.compare(config, values, out=tmp_path / "report")
    assert not report["passed"]
    assert "weights are rounded (gain); results are rounded (gain)" in report["verdict"]
    assert report["layers"][0]["saturated"] == pytest.approx(2 / 3)


def test_a_warm_run_on_new_data_loads_no_tensorflow(difference, tmp_path):
    pulsegate.generate(difference, out=tmp_path / "in.npz")
    np.savez(tmp_path / "new.npz", [[1, 2]], [[0.3, 77]])
    script = "import sys, pulsegate; pulsegate.run(*sys.argv[1:]); print('keras' in sys.modules)"
    command = [sys.executable, "-c", script, difference, tmp_path / "new.npz"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "False\n"

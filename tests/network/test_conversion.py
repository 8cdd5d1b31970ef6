import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import keras
import numpy as np
import pytest
import qkeras
from keras import layers

import stock_hls4ml
from pulsegate import PulsegateError
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.parts import check_fits
from pulsegate.firmware.target import Target
from pulsegate.flows.pace import measure_pace
from pulsegate.flows.stimulus import random_stimulus
from pulsegate.instruments.custom.inputs import first_codes
from pulsegate.network import load_network
from pulsegate.network.diagnosis import (
    check_against_qkeras,
    emulate_layers,
    layer_errors,
)
from pulsegate.network.lanes import choose_lanes
from pulsegate.network.standalone import bare_core, network_core
from support.tes import FORMAT_1

TES = FORMAT_1 / "quantized.keras"


def bits(width=8, integer=0, **options):
    return qkeras.quantized_bits(width, integer, **{"alpha": 1} | options)


def dense(units, name="dense", **options):
    quantizers = {"kernel_quantizer": bits(), "bias_quantizer": bits()}
    return qkeras.QDense(units, name=name, **quantizers | options)


def saved(tmp_path, shape, *stack):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(shape), qkeras.QActivation(bits(8, 2)), *stack])
    model.save(tmp_path / "model.keras")
    return tmp_path / "model.keras"


@pytest.mark.slow
def test_stock_hls4ml_templates_give_the_same_output(tmp_path):
    network = load_network(TES)
    [codes], [port], [result] = first_codes(network, [], 6), network.inputs, network.outputs
    stock = stock_hls4ml.convert(TES, tmp_path)
    stock.compile()
    ours = Emulator(bare_core(network)).run({port.name: codes}).streams[result.name]
    assert len(np.unique(ours)) > 1000
    theirs = stock.predict(codes / 2.0**port.fraction).ravel() * 2.0**result.fraction
    np.testing.assert_array_equal(ours, theirs)


def test_ties_round_to_even_and_the_ends_saturate(tmp_path):
    network = load_network(saved(tmp_path, (8,), qkeras.QActivation(bits(3, 2))))
    values = np.array([0.5, 1.5, 2.5, -0.5, -1.5, 0.53125, 3.96875, -4])
    [port], [result] = network.inputs, network.outputs
    got = Emulator(bare_core(network)).run({port.name: port.codes(values)}).streams[result.name]
    assert got.tolist() == [0, 2, 2, 0, -2, 1, 3, -4]


def test_awkward_but_legal_models(tmp_path):
    """No input quantizer, names that are not C++, two outputs, and plain Keras layers between."""
    source = keras.Input((4, 4, 2), name="input")
    x = layers.Dropout(0.5)(
        layers.ReLU()(dense(3, 'a "b"; #c', kernel_quantizer="ternary(alpha=1)")(source))
    )
    x = layers.Add(name="int")([x, x, layers.GlobalAveragePooling2D(keepdims=True)(x)])
    y = dense(2, "größe", kernel_quantizer="quantized_po2(4)", activation="relu")(x)
    keras.Model(source, [x, y]).save(file := tmp_path / "model.keras")
    network = load_network(file)
    assert network.inputs[0].format == "ap_fixed<16,6>"
    assert check_against_qkeras(file, first_codes(network, [], 4)) > 4 * 16 * (3 + 2)


def test_a_refusal_names_every_layer_that_is_not_supported(tmp_path):
    inner = keras.Sequential([keras.Input((6, 4)), layers.LayerNormalization(name="deep")])
    faults = {
        "memory: a recurrent layer with go_backwards=True": layers.LSTM(
            4, return_sequences=True, go_backwards=True, name="memory"
        ),
        "deep: LayerNormalization is not": inner,
        "across: softmax along an axis other": layers.Softmax(1, name="across"),
        "wave: the activation mish is not": dense(4, "wave", activation="mish"),
        "batch: quantized_bits with alpha='auto'": qkeras.QActivation(
            bits(alpha="auto"), name="batch"
        ),
        "rows: batch normalisation along an axis": layers.BatchNormalization(axis=1, name="rows"),
        "first: data_format='channels_first'": layers.MaxPooling1D(
            1, data_format="channels_first", name="first"
        ),
        "plain: a quantizer in a plain Activation": layers.Activation(bits(), name="plain"),
    }
    with pytest.raises(PulsegateError) as refusal:
        load_network(saved(tmp_path, (6, 4), *faults.values()))
    lines = str(refusal.value).splitlines()[1:]
    assert [line[8 : 8 + len(start)] for line, start in zip(lines, faults, strict=True)] == [
        *faults
    ]


def test_a_file_that_keras_cannot_load_is_refused_by_its_layers(tmp_path):
    stack = [
        layers.Bidirectional(layers.GRU(2, return_sequences=True), name="both"),
        layers.Lambda(lambda x: x, name="f"),
    ]
    with pytest.raises(PulsegateError, match=r"both: Bidirectional .* LSTM\n  layer f: Lambda"):
        load_network(saved(tmp_path, (3, 2), *stack))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda a, b: a + b, "the operator Add is not supported"),
        (lambda a, b: dense(2)(a), "layer b: an input that no layer reads"),
        (lambda a, b: layers.Dropout(0.5)(layers.Add()([a, b]), training=True), "training=True"),
    ],
)
def test_a_graph_that_cannot_be_built_is_refused_by_name(tmp_path, body, message):
    inputs = [keras.Input((4,), name=name) for name in "ab"]
    keras.Model(inputs, body(*inputs)).save(tmp_path / "model.keras")
    with pytest.raises(PulsegateError, match=message):
        load_network(tmp_path / "model.keras")


def test_an_input_takes_its_format_from_every_quantizer_past_any_reshape(tmp_path):
    source = keras.Input((2, 2))
    flat = layers.Dropout(0.1)(layers.Flatten()(source))
    readers = [qkeras.QActivation(q)(flat) for q in (bits(12, 11), qkeras.quantized_relu(4, 1))]
    keras.Model(source, layers.Add()(readers)).save(tmp_path / "model.keras")
    assert load_network(tmp_path / "model.keras").inputs[0].format == "ap_fixed<17,12>"


def test_pruning_and_kernel_masks_reach_the_firmware(tmp_path):
    keras.utils.set_random_seed(0)
    mask = np.eye(3, dtype=np.float32)
    masked = qkeras.QConv2D(4, 3, kernel_quantizer=bits(4), use_bias=False, mask=mask, name="input")
    pruned = dense(4, "input_", kernel_pruner=qkeras.MagnitudePruner(0.5))
    model = keras.Sequential([keras.Input((4, 4, 1)), qkeras.QActivation(bits(4)), masked, pruned])
    pruned.pruning_masks()["kernel"].assign(np.eye(4))
    model.save(tmp_path / "model.keras")
    network = load_network(tmp_path / "model.keras")
    codes, [result] = first_codes(network, [], 8), network.outputs
    got = result.values(emulate_layers(network, codes)[result.name])
    np.testing.assert_array_equal(got, model(*network.input_values(codes)))
    assert check_against_qkeras(tmp_path / "model.keras", codes) == 2 * got.size


def test_a_causal_convolution_that_qkeras_cannot_run_is_a_padded_one(tmp_path):
    options = {"kernel_quantizer": bits(), "use_bias": False, "dilation_rate": 2}
    file = saved(tmp_path, (7, 2), qkeras.QConv1D(2, 3, padding="causal", **options))
    network = load_network(file)
    codes, [result] = first_codes(network, [], 4), network.outputs
    padded = keras.Sequential([keras.Input((7, 2)), layers.ZeroPadding1D((4, 0))])
    padded.add(qkeras.QConv1D(2, 3, **options))
    padded.set_weights(keras.saving.load_model(file).get_weights())
    got = result.values(emulate_layers(network, codes)[result.name])
    np.testing.assert_array_equal(got, padded(*network.input_values(codes)))
    assert check_against_qkeras(file, codes) == got.size


def test_saturation_is_reported_for_its_layer(tmp_path):
    file = saved(tmp_path, (4,), qkeras.QActivation(bits(6, 0), name="narrow"))
    network, values = load_network(file), np.array([[0, 0.5, 2, -2]])
    streams = emulate_layers(network, [network.inputs[0].codes(values)])
    [row] = layer_errors(network, streams, {"narrow": values})
    assert (row["layer"], row["saturated"], row["max_error"]) == ("narrow", 0.5, 2 - 31 / 32)


def test_lanes_are_the_fewest_that_keep_the_pace_and_the_rtl_keeps_it(tmp_path):
    network = load_network(saved(tmp_path, (40,), dense(12, activation=bits())))
    lanes = [[*choose_lanes(network, clocks).values()] for clocks in (40, 119, 120, 480)]
    assert lanes == [[12], [6], [4], [1]]
    core = network_core(network, "paced", Target(sample_rate_hz=1e8 / 3))
    assert measure_pace(core, random_stimulus(core, 6)).clocks_per_sample == 3


def test_a_pace_or_a_part_that_cannot_be_met_names_the_layer(tmp_path):
    network = load_network(saved(tmp_path, (100,), dense(100, "big", activation=bits())))
    with pytest.raises(PulsegateError, match=r"layer big cannot keep up.*sample_rate_hz"):
        network_core(network, "fast", Target(sample_rate_hz=2e8))
    small = {"part": "xc7z010clg400-1"}
    with pytest.raises(PulsegateError, match="100 DSP slices of 80, and net_big"):
        check_fits(network_core(network, "wide", Target(sample_rate_hz=1e8, **small)))
    assert (
        sum(k.multipliers for k in network_core(network, "fitted", Target(**small)).kernels) == 50
    )

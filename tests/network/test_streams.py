"""Endless streams and recurrent layers: Keras on the whole stream = the emulator = the RTL."""

from functools import partial

import keras
import numpy as np
import pytest
from keras import layers
from qkeras import (
    QGRU,
    QLSTM,
    QActivation,
    QConv1D,
    QDense,
    QSimpleRNN,
    quantized_bits,
    quantized_relu,
    quantized_sigmoid,
    quantized_tanh,
)

import pulsegate
from pulsegate import PulsegateError, Target, load_network
from pulsegate.firmware.packets import decode
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.instruments.custom import running
from pulsegate.network.diagnosis import emulate_layers
from pulsegate.network.inputs import input_arrays, input_codes
from pulsegate.network.standalone import network_core, port_beats

BITS = quantized_bits(6, 0, alpha=1)
WEIGHTS = {"kernel_quantizer": BITS, "bias_quantizer": BITS}
RELU = {"activation": quantized_relu(7, 1), **WEIGHTS}
CELL = {"recurrent_quantizer": BITS, "state_quantizer": quantized_bits(7, 1, alpha=1), **WEIGHTS}
CELL |= {"activation": quantized_tanh(6)}
GATED = {"recurrent_activation": quantized_sigmoid(5), **CELL}


slow = partial(pytest.param, marks=pytest.mark.slow)


def model_of(shape, build):
    source = keras.Input(shape)
    model = keras.Model(source, build(QActivation(quantized_bits(9, 1))(source)))
    random = np.random.default_rng(1)
    model.set_weights([random.normal(0, 0.35, w.shape) for w in model.get_weights()])
    return model


def values(*shape):
    return np.random.default_rng(2).normal(0, 0.7, shape).astype(np.float32)


def in_time_order(model, stream):
    """Keras's outputs for (time, channels, values), with each channel as one of a batch."""
    return np.asarray(model(stream.swapaxes(0, 1))).swapaxes(0, 1)


def emulated(network, data):
    [y] = network.outputs
    return y.values(
        emulate_layers(network, input_codes(network, input_arrays(network, data)))[y.name]
    )


def simulated(network, data, rate=None, **stalls):
    """The RTL's outputs, and the clocks for each sample in."""
    core = network_core(network, "streaming", Target(sample_rate_hz=rate))
    codes = input_codes(network, input_arrays(network, data))
    run = assert_matches_emulator(core, port_beats(core, codes), optimise=False, **stalls)
    got = decode(core.stream("results"), run.outputs["results"].data)["values"]
    taken = run.accepted["samples"]
    return network.outputs[0].values(got).ravel(), np.diff(taken[len(taken) // 2 :]).mean()


def convolutions(x):
    x = QConv1D(3, 3, padding="causal", **RELU)(x)
    wide = QConv1D(3, 2, dilation_rate=19, **RELU)(layers.ZeroPadding1D((19, 0))(x))
    x = QConv1D(2, 3, strides=2, padding="causal", **RELU)(layers.Add()([x, wide]))
    return QDense(1, **WEIGHTS)(layers.MaxPooling1D(2)(x))


@pytest.mark.parametrize(("channels", "rate"), [(1, None), slow(3, 4e6)])
def test_a_causal_network_gives_what_keras_gives_on_the_whole_stream(channels, rate):
    model, stream = model_of((None, 2), convolutions), values(200, channels, 2)
    network = load_network(model, hls_config={"Interleave": channels})
    wanted = in_time_order(model, stream).ravel()
    assert wanted.std() > 0.01
    assert np.array_equal(emulated(network, stream).ravel(), wanted)
    got, clocks = simulated(network, stream, rate)
    assert np.array_equal(got, wanted) and clocks <= 1e8 / (rate or 1e8)
    assert np.array_equal(simulated(network, stream, rate, idle=0.3, backpressure=0.7)[0], wanted)


def test_run_keeps_a_streams_state_from_chunk_to_chunk(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "_CHUNK_VALUES", 64)
    model, stream = model_of((None, 2), convolutions), values(400, 2)
    model.save(tmp_path / "model.keras")
    np.save(tmp_path / "stream.npy", stream)
    pulsegate.run(tmp_path / "model.keras", tmp_path / "stream.npy", out=tmp_path / "out.csv")
    rows = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)
    assert rows[:, 1] == pytest.approx(np.ravel(model(stream[None])), abs=1e-5)


def test_a_strided_streams_data_are_in_time_order_and_other_channels_are_refused(tmp_path):
    model = keras.Sequential([keras.Input((None, 3)), layers.Conv1D(1, 2, strides=2)])
    model.save(tmp_path / "model.keras")
    (design := tmp_path / "turns.yaml").write_text(
        "{instrument: model, model: model.keras, hls_config: {Interleave: 2}}"
    )
    pulsegate.generate(design, out=tmp_path / "stream.npy", records=50)
    assert np.load(tmp_path / "stream.npy").shape == (100, 2, 3)
    assert pulsegate.compare(design, values(100, 2, 3), out=tmp_path / "report")["passed"]
    with pytest.raises(PulsegateError, match=r"shape \(time, 2, 3\)"):
        pulsegate.run(design, values(100, 4, 3))  # as many values a row as a whole stride has


def test_a_gru_keeps_up_with_16_channels_at_a_sample_a_clock():
    def build(x):
        return QGRU(3, return_sequences=True, reset_after=True, **GATED)(x)

    model, stream = model_of((None, 1), build), values(40, 16, 1)
    network = load_network(model, hls_config={"Interleave": 16})
    got, clocks = simulated(network, stream)
    assert np.array_equal(got, in_time_order(model, stream).ravel())
    assert clocks == 1


def test_interleaved_channels_inside_a_core_are_held_against_the_model():
    model = model_of((None, 1), QConv1D(2, 2, padding="causal", **WEIGHTS))
    core, adc = pulsegate.Core("taking_turns"), pulsegate.Stream("adc")
    pulsegate.add_network(core, model, [adc], hls_config={"Interleave": 3})
    found = pulsegate.assert_matches_model(core, {"adc": np.arange(-150, 150)})
    assert (found.values, found.differing) == (600, 0)


QUANTIZED = {
    "SimpleRNN": lambda x: QSimpleRNN(3, return_sequences=True, **CELL)(x),
    "GRU": lambda x: QGRU(3, reset_after=False, **GATED)(x),
    "LSTM": lambda x: QLSTM(3, **GATED)(x),
}


@pytest.mark.parametrize("kind", ["SimpleRNN", slow("GRU"), slow("LSTM")])
def test_a_quantized_recurrent_layer_is_exact_on_items(kind):
    model, items = model_of((7, 2), QUANTIZED[kind]), values(6, 7, 2)
    network = load_network(model, hls_config={"IOType": "io_parallel"} if kind == "GRU" else {})
    wanted = np.ravel(model(items))
    assert not network.approximations
    assert np.array_equal(emulated(network, items).ravel(), wanted)
    assert np.array_equal(simulated(network, items, idle=0.3, backpressure=0.3)[0], wanted)


@pytest.mark.slow
def test_float_recurrent_layers_stay_close_on_a_long_stream():
    def build(x):
        x = layers.LSTM(4, return_sequences=True)(x)
        x = layers.GRU(3, return_sequences=True)(x)
        return layers.SimpleRNN(2, "relu", return_sequences=True)(x)

    model, stream = model_of((None, 2), build), values(300, 1, 2)
    wanted = in_time_order(model, stream).ravel()
    assert wanted.std() > 0.01
    assert emulated(load_network(model), stream).ravel() == pytest.approx(wanted, abs=1e-3)


def test_what_cannot_be_a_stream_is_refused_by_layer():
    def build(x):
        x = layers.Conv1D(2, 3, padding="same", name="ahead")(x)
        return layers.GlobalMaxPooling1D(name="whole")(layers.UpSampling1D(name="more")(x))

    with pytest.raises(PulsegateError, match=r"ahead: .*causal.*\n.*more: .*time.*\n.*whole: "):
        load_network(model_of((None, 1), build))
    with pytest.raises(PulsegateError, match="Interleave needs"):
        load_network(model_of((4, 1), QUANTIZED["SimpleRNN"]), hls_config={"Interleave": 2})
    network = load_network(model_of((None, 2), QDense(1, **WEIGHTS)), hls_config={"Interleave": 3})
    with pytest.raises(PulsegateError, match=r"shape \(time, 3, 2\)"):
        input_arrays(network, values(3, 50, 2))

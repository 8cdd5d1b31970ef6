import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import keras
import numpy as np
import pytest
import qkeras

from pulsegate import PulsegateError
from pulsegate.firmware.core import Core, Stream, Word
from pulsegate.firmware.emulator import Emulator
from pulsegate.network import load_network


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    weights = qkeras.quantized_bits(8, 0, alpha=1)
    source = keras.Input((4,))
    x = qkeras.QActivation(qkeras.quantized_bits(8, 2, symmetric=1))(source)
    y = qkeras.QDense(4, kernel_quantizer=weights, bias_quantizer=weights)(x)
    return keras.Model(source, keras.layers.Add()([x, y]))


def test_a_model_in_memory_is_attached_twice_and_takes_any_code(model):
    network, core = load_network(model), Core("pair")
    [port], [result] = network.inputs, network.outputs
    codes = {"left": np.array([[-128, 127, 0, 5]]), "right": np.array([[9, -128, -128, 1]])}
    outputs = {
        name: network.attach(core, [Stream(name, port.word)], prefix=name)[0] for name in codes
    }
    streams = Emulator(core).run(codes).streams
    for name, output in outputs.items():
        expected = model(port.values(codes[name]))
        np.testing.assert_array_equal(result.values(streams[output.name]), expected)


def test_a_stream_of_another_word_is_refused(model):
    with pytest.raises(PulsegateError, match=r"ap_uint<16>.*ap_fixed<8,3>.*inputs\[0\].word"):
        load_network(model).attach(Core("wrong"), [Stream("samples", Word(16))])

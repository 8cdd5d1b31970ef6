"""Each kind of layer against plain Keras. A model holds many side by side, to compile once."""

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import keras
import numpy as np
import qkeras
from keras import layers
from qkeras import QActivation, quantized_bits

from pulsegate.network import load_network
from pulsegate.network.diagnosis import emulate_layers
from pulsegate.network.inputs import input_codes
from pulsegate.network.keras_models import keras_outputs
from support.topologies import with_random_weights


def weights(*roles, bits=6, alpha=1):
    quantizers = {f"{role}_quantizer": quantized_bits(bits, 1, alpha=alpha) for role in roles}
    return quantizers | {"bias_quantizer": quantized_bits(bits, 1, alpha=1)}


def chain(*steps):
    def apply(x):
        for step in steps:
            x = step(x)
        return x

    return apply


def errors(values, branches, first=None):
    """The greatest error of each branch, over its greatest value."""
    source = keras.Input(values.shape[1:])
    x = QActivation(first)(source) if first else source
    model = with_random_weights(keras.Model(source, [branch(x) for branch in branches.values()]))
    network = load_network(model, data=values)
    streams = emulate_layers(network, input_codes(network, [values]))
    found = {}
    for name, tensor, wanted in zip(
        branches, network.outputs, keras_outputs(model, [values]), strict=True
    ):
        assert len(np.unique(wanted)) > 1, name
        assert tensor.shape == wanted.shape[1:], name
        found[name] = (
            np.abs(tensor.values(streams[tensor.name]) - wanted).max() / np.abs(wanted).max()
        )
    return found


def normal(*shape):
    return np.random.default_rng(0).normal(0, 1, shape)


def test_quantized_images_equal_keras_bit_for_bit():
    kernel, same = weights("kernel"), {"padding": "same"}
    inner = keras.Sequential([keras.Input((5, 6, 2)), qkeras.QConv2D(2, 2, **kernel, **same)])
    branches = {
        "folded": qkeras.QConv2DBatchnorm(3, 2, **weights("kernel", alpha="auto_po2")),
        "folded dense": chain(layers.Flatten(), qkeras.QDenseBatchnorm(3, **kernel)),
        "folded depthwise": qkeras.QDepthwiseConv2DBatchnorm(2, **weights("depthwise")),
        "depthwise": qkeras.QDepthwiseConv2D((3, 2), 2, depth_multiplier=2, **weights("depthwise")),
        "separable": qkeras.QSeparableConv2D(
            3, 2, dilation_rate=2, **weights("depthwise", "pointwise")
        ),
        "grouped": qkeras.QConv2D(4, 2, groups=2, **kernel),
        "transposed": qkeras.QConv2DTranspose(2, (3, 4), (2, 3), **kernel, **same),
        "gaps": qkeras.QConv2DTranspose(
            1, (2, 3), (3, 2), activation="quantized_relu(5,1)", **kernel
        ),
        "nested twice": chain(inner, QActivation("quantized_bits(7,2)"), inner),
        "ties of averages": chain(
            layers.AveragePooling2D((2, 3), 1, "same"), QActivation("quantized_bits(8,2)")
        ),
        "rounded average": qkeras.QGlobalAveragePooling2D(average_quantizer="quantized_bits(8)"),
        "permuted": layers.Permute((3, 1, 2)),
        "relu6": layers.ReLU(1.5),
    }
    found = errors(normal(20, 5, 6, 2), branches, "quantized_bits(8,2)")
    assert found == dict.fromkeys(branches, 0)


def test_quantized_activations_equal_keras_bit_for_bit_on_wide_sums():
    quantizers = [
        *("binary(alpha=1)", "binary(use_01=True)", "ternary(alpha=1)", "ternary(threshold=0.5)"),
        *("quantized_po2(4)", "quantized_relu_po2(4,2)", "quantized_relu(8,1,use_sigmoid=1)"),
        *("quantized_relu(6,1,negative_slope=0.25)", "quantized_linear(6,1)", "binary_tanh"),
        *("quantized_sigmoid(8,use_real_sigmoid=True)", "quantized_tanh(7,use_real_tanh=True)"),
    ]
    dense, sums = qkeras.QDense(8, **weights("kernel", bits=8)), {}
    branches = {
        q: chain(lambda x: sums.setdefault(x.name, dense(x)), QActivation(q)) for q in quantizers
    }
    values = normal(500, 4) * np.geomspace(1e-3, 2, 500)[:, None]
    assert errors(values, branches, "quantized_bits(13,2)") == dict.fromkeys(branches, 0)


def test_float_layers_are_within_a_ten_thousandth_of_keras():
    curves = ["sigmoid", "tanh", "softmax", "elu", "selu", "softplus", "silu", "gelu"]
    curves += ["hard_sigmoid", "leaky_relu", "relu6"]
    branches = {
        **{name: layers.Activation(name) for name in curves},
        "prelu": layers.PReLU(shared_axes=[1]),
        "normalised": layers.BatchNormalization(),
        "quantized statistics": qkeras.QBatchNormalization(),
        "fused": chain(layers.DepthwiseConv1D(3, depth_multiplier=2), layers.BatchNormalization()),
        "dilated": layers.Conv1D(2, 3, padding="causal", dilation_rate=2, activation="relu"),
        "separable": layers.SeparableConv1D(2, 3, strides=2, padding="same"),
        "transposed": layers.Conv1DTranspose(2, 5, 2, "same", output_padding=0),
        "einsum": layers.EinsumDense("btc,tcd->bdt", (2, 7), "hard_silu", "d"),
        "dot": lambda x: layers.Dot(1)([x, layers.Dense(2)(x)]),
        "average of seven": layers.GlobalAveragePooling1D(),
        "average of three": lambda x: layers.Average()([x, layers.ReLU()(x), layers.Dense(3)(x)]),
    }
    values = normal(300, 7, 3) * np.geomspace(0.05, 12, 300)[:, None, None]
    assert {name: e for name, e in errors(values, branches).items() if not e < 1e-4} == {}


def test_a_fine_sigmoid_is_not_refused_for_the_last_bits_of_float32():
    stack = [QActivation("quantized_bits(14,4)"), QActivation("quantized_sigmoid(15,0,True)")]
    assert load_network(keras.Sequential([keras.Input((2000,)), *stack])).stages


def test_a_normalised_output_is_not_fused_into_one_that_is_an_output_too():
    dense, sums = layers.Dense(3), {}
    shared = lambda x: sums.setdefault(x.name, dense(x))  # noqa: E731
    once = layers.BatchNormalization()
    normalised = lambda x: sums.setdefault("once", once(shared(x)))  # noqa: E731
    twice = chain(normalised, layers.BatchNormalization())
    branches = {"plain": shared, "normalised": normalised, "twice": twice}
    assert max(errors(normal(9, 4), branches).values()) < 1e-4


def test_exact_sums_that_would_pass_62_bits_are_rounded():
    deep = chain(*(qkeras.QDense(4, **weights("kernel", bits=14)) for _ in range(5)))
    assert errors(normal(9, 4), {"deep": deep}, "quantized_bits(12,2)")["deep"] < 1e-5


def test_a_hard_tanh_is_not_refused_for_the_low_bits_that_its_offset_rounds_away():
    stack = [QActivation("quantized_bits(8,1)"), QActivation("quantized_tanh(16)")]
    fine = qkeras.QDense(1, kernel_quantizer="quantized_bits(22,0,alpha=1)", use_bias=False)
    model = keras.Sequential([keras.Input((1,)), stack[0], fine, stack[1]])
    fine.set_weights([np.array([[2.0**-10 + 2.0**-20]])])  # just beyond a tie, for 1/64
    assert load_network(model, data=np.arange(-8, 9)[:, None] / 64).stages


def test_selu_is_within_a_ten_thousandth_near_zero_when_its_input_reaches_far():
    values = np.append(np.linspace(-1, 0, 998), [-16, 4]).reshape(-1, 1)
    assert 4.2 * errors(values, {"selu": layers.Activation("selu")})["selu"] < 1e-4

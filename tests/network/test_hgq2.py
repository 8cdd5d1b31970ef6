"""HGQ2's layers against HGQ2 itself. A model holds many side by side, to compile once."""

import sys

import numpy as np
import pytest

from pulsegate import PulsegateError
from pulsegate.network import load_network
from pulsegate.network.keras_models import import_hgq, keras, keras_outputs
from pulsegate.network.loading import ModelFile
from support.models import HGQ2, firmware_outputs


@pytest.fixture(scope="module")
def hgq():
    sys.path.append(str(HGQ2))
    import_hgq()
    sys.path.remove(str(HGQ2))
    return sys.modules["hgq"]


def as_if_trained(model):
    """Each place gets a format of its own, and some get no bits."""
    random = np.random.default_rng(0)
    for weight in model.weights:
        if weight.name in ("f", "b"):
            weight.assign(weight + random.integers(-2, 2, weight.shape).astype(np.float32))
        elif weight.name in ("bias", "moving_mean", "kernel"):
            weight.assign(random.normal(0, 0.5, weight.shape))
    return model


@pytest.mark.slow
def test_einsums_sums_softmax_and_tables_equal_hgq2_bit_for_bit(hgq, tmp_path):
    keras.utils.set_random_seed(0)
    layers, scope = hgq.layers, hgq.config.QuantizerConfigScope
    with (
        scope(place="datalane", default_q_type="kif", i0=2, f0=2, overflow_mode="SAT"),
        scope(place=("weight", "bias", "table"), b0=6, i0=1),
        hgq.config.LayerConfigScope(enable_ebops=False),
    ):
        x = source = keras.Input((4, 3))
        other = layers.QDense(3, activation="relu")(x)
        branches = {
            "einsum dense": layers.QEinsumDense("btc,cd->bdt", (2, 4), "relu", "d")(x),
            "shared axis": layers.QEinsumDense("btc,tcd->btd", (4, 2), bias_axes="td")(x),
            "folded": layers.QEinsumDenseBatchnorm("...c,cd->...d", 2, bias_axes="d")(x),
            "einsum": layers.QEinsum("btc,bsc->bts")([x, other]),
            "dot": layers.QDot(1)([x, x]),
            "sum": layers.QSum(axes=1, scale=0.5)(x),
            "mean": layers.QMeanPow2(axes=(1, 2), keepdims=True)(x),
            "average": layers.QAveragePow2()([x, other, other]),
            "softmax": layers.QSoftmax(axis=1)(other),
            "plain softmax": layers.QSoftmax(stable=False, enable_iq=True)(x),
            "table": layers.QUnaryFunctionLUT("tanh", allow_heterogeneous_table=False)(x),
            "tables": layers.QAffinedUnaryFunctionLUT("gelu")(x),
            "dense of tables": layers.QDenseT(2, batch_norm=True)(x),
            "einsum of tables": layers.QEinsumDenseT("btc,td->bdc", (2, 3), d_hl=1, bias_axes="d")(
                x
            ),
            "convolution of tables": layers.QConvT1D(2, 2, padding="same")(x),
            "dilated": layers.QConv1D(2, 2, padding="same", dilation_rate=2)(x),
            "pooled": layers.QMaxPool1D(2)(x),
        }
    model = as_if_trained(keras.Model(source, list(branches.values())))
    model.save(tmp_path / "model.keras")
    values = np.random.default_rng(0).normal(0, 1, (60, 4, 3)).astype(np.float32)
    got = firmware_outputs(ModelFile(tmp_path / "model.keras"), values)
    for name, ours, theirs in zip(branches, got, keras_outputs(model, [values]), strict=True):
        assert len(np.unique(theirs)) > 3, name
        np.testing.assert_array_equal(ours, theirs, name)


def test_a_quantizer_that_hls4ml_misreads_is_refused(hgq):
    scaled = hgq.config.QuantizerConfig("kif", "datalane", scaler=0.3, overflow_mode="SAT")
    model = keras.Sequential([keras.Input((3,)), hgq.layers.QDense(2, iq_conf=scaled, name="odd")])
    with pytest.raises(PulsegateError, match=r"^layer odd.* differs from Keras"):
        load_network(model)

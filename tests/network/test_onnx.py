"""ONNX and QONNX files, beyond what the random models cover."""

import sys

import hls4ml
import numpy as np
import onnx
import pytest
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.channels_last import ConvertToChannelsLastAndClean
from qonnx.util.cleanup import cleanup_model

import pulsegate
from pulsegate import PulsegateError, load_network
from pulsegate.network.loading import ModelFile
from support.onnx_topologies import Graph

RANDOM = np.random.default_rng(0)


def saved(folder, graph, output, **options):
    onnx.save(graph.model(output), folder / "model.onnx", **options)
    return folder / "model.onnx"


def evaluated(file, values):
    model = ModelFile(file)
    assert model.network().stages
    return model.layer_graph().evaluate([values])[model.layer_graph().outputs[0]]


def classifier(steps):
    """A quantized convolution and dense layer, as Brevitas exports them."""
    g, random = Graph((2, 3, 4)), np.random.default_rng(0)

    def quant(x, step, bits, signed=1, mode="ROUND"):
        return g.Quant(x, step * steps, 0.0, bits, signed=signed, narrow=0, rounding_mode=mode)

    by_channel = np.reshape([1 / 8, 1 / 16, 1 / 32], (3, 1, 1, 1))
    kernel = quant(random.normal(0, 0.4, (3, 2, 2, 2)), by_channel, 5.0)
    geometry = {"kernel_shape": [2, 2], "strides": [1, 1], "pads": [0] * 4, "dilations": [1, 1]}
    x = g.Conv(quant("x", 1 / 32, 8.0), kernel, group=1, **geometry)
    x = g.Flatten(quant(g.Relu(x), 1 / 8, 5.0, signed=0, mode="FLOOR"))
    x = g.MatMul(x, quant(random.normal(0, 0.4, (18, 4)), 1 / 8, 5.0))
    return g, g.Add(x, quant(random.normal(0, 0.4, 4), 1 / 16, 5.0))


def test_a_qonnx_model_equals_its_own_executor_and_is_transposed_once(tmp_path):
    file, values = saved(tmp_path, *classifier(1)), RANDOM.normal(0, 1, (12, 2, 3, 4))
    report = pulsegate.compare(file, values, out=tmp_path / "report")
    assert report["verdict"] == "The firmware equals QONNX bit for bit, in all 48 output values."
    kernels = [stage.kernel for stage in load_network(file).stages]
    assert (kernels.count("gather"), kernels.count("dot")) == (2, 0)


def test_steps_that_are_no_power_of_two_leave_the_weights_short(tmp_path):
    network = load_network(saved(tmp_path, *classifier(0.9)))
    assert max(s.weight_word.bits for s in network.stages if s.kernel == "matvec") <= 6


def test_a_model_that_was_prepared_for_hls4ml_goes_through_its_calls(tmp_path):
    g, y = classifier(1)
    model = cleanup_model(ModelWrapper(g.model(y)))
    model = cleanup_model(model.transform(ConvertToChannelsLastAndClean()))
    config = hls4ml.utils.config_from_onnx_model(model, "name", "Pulsegate")
    config["LayerName"]["MatMul_0"]["ReuseFactor"] = 36
    graph = hls4ml.converters.convert_from_onnx_model(
        model, str(tmp_path), backend="Pulsegate", hls_config=config
    )
    values = RANDOM.normal(0, 1, (1, 2, 3, 4)).astype(np.float32)
    wanted = execute_onnx(model, {"global_in": values})["global_out"]
    np.testing.assert_array_equal(graph.predict(values), wanted[0])
    assert graph.project.network.stages[-1].folding.reuse_factor == 36


def test_an_input_on_a_tie_is_rounded_as_the_framework_rounds_it(tmp_path):
    g = Graph((1,))
    file = saved(tmp_path, g, g.Quant("x", 0.3, 5.0, 4.0, signed=0, narrow=0))
    values = np.arange(-32, 56, dtype=np.float32)[:, None] / 16
    wanted = (np.rint(values / np.float32(0.3) + 5).clip(0, 15) - 5) * np.float32(0.3)
    np.testing.assert_allclose(evaluated(file, values), wanted, rtol=1e-6)


def test_external_weights_are_read_and_are_a_part_of_the_cache_key(tmp_path):
    g = Graph((2,))
    options = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    file = saved(tmp_path, g, g.MatMul("x", [[1.0], [2.0]]), **options)
    assert evaluated(file, [1, 1]) == 3
    np.float32([4, 5]).tofile(tmp_path / "weights.bin")
    assert evaluated(file, [1, 1]) == 9
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(PulsegateError, match=r"no model file .*weights\.bin"):
        load_network(file)


@pytest.mark.parametrize("of_constants", [False, True])
def test_an_operator_s_domain_is_never_imported(tmp_path, monkeypatch, of_constants):
    (tmp_path / "marker_module.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    g = Graph((2,))
    foreign = g.Relu([1.0, 2.0] if of_constants else "x", domain="marker_module")
    with pytest.raises(PulsegateError, match="layer Relu_0: Relu of the domain marker_module"):
        load_network(saved(tmp_path, g, g.Add("x", foreign)))
    assert "marker_module" not in sys.modules


def test_a_refusal_gives_each_layer_and_its_cause(tmp_path):
    g = Graph((2, 4))
    with pytest.raises(PulsegateError, match=r"Sin_0: Sin is not.*\n.*GRU_0: .* recurrent layers"):
        load_network(saved(tmp_path, g, g.GRU(g.Sin("x"))))

    g = Graph((2, 4))
    x = g.Resize("x", "", [1.0, 1, 2], mode="linear")
    x = g.Div(
        g.Softmax(g.Pad(x, [0, 0, 1, 0, 0, 1], 2.0), axis=0), g.Tanh(g.ReduceMax(x, axes=[2]))
    )
    with pytest.raises(PulsegateError) as refusal:
        load_network(saved(tmp_path, g, x))
    assert str(refusal.value).splitlines()[1:] == [
        "  layer Resize_0: linear interpolation is not supported",
        "  layer Pad_0: padding with a constant other than zero is not supported",
        "  layer Softmax_0: working along the batch axis is not supported",
        "  layer Div_0: division by a tensor is not supported",
    ]


def test_pytorch_s_softplus_is_read_and_no_other_where(tmp_path):
    def file(threshold):
        g = Graph((2,))
        return saved(tmp_path, g, g.Where(g.Greater("x", threshold), "x", g.Softplus("x")))

    np.testing.assert_allclose(evaluated(file(20.0), [0, 25]), [[np.log(2), 25]])
    with pytest.raises(PulsegateError, match="Where is not supported"):
        load_network(file(2.0))


def test_attention_s_products_and_shuffles_of_a_flattened_tensor_are_read(tmp_path):
    g = Graph((2, 3))
    x = g.Reshape(g.Transpose("x", perm=[0, 2, 1]), [1, 2, 3])
    x = g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]))), "x")
    x = g.Gather(g.Pow(g.MatMul(RANDOM.normal(0, 1, (4, 2)), x), 2.0), -1, axis=2)
    model, values = ModelFile(saved(tmp_path, g, x)), RANDOM.normal(0, 1, (5, 2, 3))
    [wanted] = model.original().outputs([values])
    np.testing.assert_allclose(evaluated(model.path, values), wanted, atol=1e-5)

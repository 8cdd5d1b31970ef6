"""PyTorch and Brevitas models, beyond what the random models cover."""

import hls4ml
import numpy as np
import pytest
import torch
from brevitas import nn as quantized
from brevitas.export import export_onnx_qcdq, export_qonnx
from brevitas.quant import Int8ActPerTensorFixedPoint, Int8WeightPerTensorFixedPoint
from torch import nn

from pulsegate import PulsegateError, load_network
from pulsegate.network.loading import ModelFile, open_model
from support.pytorch_topologies import Function

VALUES = torch.randn(20, 3, 16, generator=torch.Generator().manual_seed(0))


def evaluated(model, values):
    assert model.network().stages
    return model.layer_graph().evaluate([values])[model.layer_graph().outputs[0]]


@pytest.mark.parametrize(
    ("conversion", "transposed"), [("full", True), ("full", False), ("internal", False)]
)
def test_hls4ml_s_calls_keep_dilation_and_the_layout_that_the_config_asks(
    tmp_path, conversion, transposed
):
    model = nn.Sequential(nn.Conv1d(3, 2, 3, dilation=2, stride=2), nn.BatchNorm1d(2), nn.ReLU())
    layout = {"channels_last_conversion": conversion, "transpose_outputs": transposed}
    config = hls4ml.utils.config_from_pytorch_model(model, (3, 16), "name", "Pulsegate", **layout)
    config["LayerName"]["_0"]["ReuseFactor"] = 18
    graph = hls4ml.converters.convert_from_pytorch_model(
        model, str(tmp_path), backend="Pulsegate", hls_config=config
    )
    wanted, layers = model.eval()(VALUES).detach(), graph.layer_graph
    got = layers.evaluate([VALUES.mT if conversion == "internal" else VALUES])[layers.outputs[0]]
    np.testing.assert_allclose(got, wanted if transposed else wanted.mT, atol=1e-6)
    assert max(stage.folding.reuse_factor for stage in graph.project.network.stages) == 18


@pytest.mark.parametrize("export", [None, export_qonnx, export_onnx_qcdq])
def test_a_fixed_point_model_of_brevitas_is_exact_by_each_route(tmp_path, export):
    fixed = {"act_quant": Int8ActPerTensorFixedPoint, "return_quant_tensor": True}
    weights = {"weight_quant": Int8WeightPerTensorFixedPoint, "weight_bit_width": 4, "bias": False}
    model = nn.Sequential(
        quantized.QuantIdentity(**fixed),
        quantized.QuantConv2d(3, 2, 3, padding=1, **weights),
        quantized.QuantReLU(bit_width=5, **fixed),
        nn.MaxPool2d(2) if export is export_onnx_qcdq else quantized.TruncAvgPool2d(2, bit_width=5),
        nn.Flatten(),
        quantized.QuantLinear(8, 3, **weights),
    )
    model(images := VALUES.reshape(-1, 3, 4, 4))
    ours = open_model(model.eval(), data=images)
    if export:
        export(model, images[:1], str(tmp_path / "model.onnx"), dynamo=False)
        ours = ModelFile(tmp_path / "model.onnx")
    np.testing.assert_array_equal(evaluated(ours, images), model(images).detach())
    assert not ours.network().approximations
    assert not ours.network().float_inputs


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (nn.LayerNorm(16), "^layer _1: LayerNormalization is not supported$"),
        (nn.Upsample(scale_factor=2, mode="linear"), "^layer _1: linear interpolation is not"),
        (nn.Linear(5, 2), r"does not take inputs of shape \[\(3, 16\)\]"),
        (Function(lambda x: x if x.max() < 1e6 else -x), "branches on values"),
        (Function(lambda x: x - x.mean(0, keepdim=True)), "layer _1: working along the batch"),
    ],
)
def test_a_refusal_gives_the_cause(layer, message):
    with pytest.raises(PulsegateError, match=message):
        load_network(nn.Sequential(nn.ReLU(), layer), data=VALUES)


def test_code_that_looks_at_shapes_is_taken_and_data_are_needed():
    model = Function(lambda x: x.relu()[..., : int(x.shape[-1]) // 2] if x.size(1) == 3 else x)
    assert load_network(model, data=VALUES).outputs[0].shape == (3, 8)
    with pytest.raises(PulsegateError, match="needs `data`"):
        load_network(model)

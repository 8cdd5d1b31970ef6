"""The Keras and HGQ2 layers that take several of our operations: einsums, sums and tables."""

from collections.abc import Callable, Sequence
from functools import partial
from string import ascii_letters
from typing import Any

import numpy as np
from hls4ml.converters.keras_v3 import layer_handlers
from hls4ml.converters.keras_v3.hgq2._base import extract_fixed_quantizer_config

from ...keras_models import keras
from ...layers.combining import Reduce
from ...layers.curves import Clip
from ...layers.moving import Patches, Reshape, Window
from ...layers.quantizing import Staircase
from ..activations import activation_of
from ..handlers import Node, window_attributes
from ..quantizers import hgq_activation, staircase_of
from ..translation import check_attributes
from . import algebra
from .draft import Draft, Value
from .picking import pick

_MOST_ROWS = 1 << 16


def _nodes(
    read: Callable[..., Value], layer: Any, inputs: Sequence[Any], outputs: Sequence[Any]
) -> tuple[Node, ...]:
    """A handler for hls4ml's parser. `read` applies the quantizers of the layer's inputs."""
    draft, [output] = Draft(), outputs
    ports = [draft.input(f"/{n}", tensor.shape[1:]) for n, tensor in enumerate(inputs)]
    draft.layer = layer.name
    y = read(draft, layer, *ports).reshaped(output.shape[1:])
    if getattr(layer, "enable_oq", False) and read is not _unary_table:
        y = _quantized(draft, layer.oq, y, "oq")
    y = draft.operation("Reshape", Reshape(), y.shape, draft.streamed(draft.settled(y)), step="out")
    nodes = draft.reading(ports, [y]).nodes[len(ports) :]
    tensors = {node["name"]: f"{output.name}_{node['name']}" for node in nodes}
    tensors |= {x.node: t.name for x, t in zip([*ports, y], [*inputs, output], strict=True)}
    for node in nodes:
        node["input_keras_tensor_names"] = [tensors[name] for name in node["inputs"]]
        node["output_keras_tensor_names"] = [tensors[node["name"]]]
    return tuple(nodes)


def _formats(quantizer: Any, shape: Sequence[int]) -> dict[str, Any]:
    if not hasattr(quantizer.quantizer, "kif"):
        raise NotImplementedError("a quantizer to floating point")
    if quantizer.scaler is not None or quantizer.affine is not None:
        raise NotImplementedError("a quantizer with a scaler or an affine map")
    return dict(extract_fixed_quantizer_config(quantizer, keras.KerasTensor((None, *shape)), True))


def _quantized(draft: Draft, quantizer: Any, x: Value, step: str) -> Value:
    x, formats = draft.settled(x), _formats(quantizer, x.shape)
    mask = tuple(
        x.on_stream(np.reshape(part, x.shape if part.size > 1 else ()))
        for part in formats["mask_kbi"]
    )
    return draft.each(hgq_activation(mask, formats["RND"], formats["SAT"]), x, step)


def _inputs(draft: Draft, layer: Any, *inputs: Value) -> list[Value]:
    if not getattr(layer, "enable_iq", False):
        return list(inputs)
    quantizers = layer.iq if len(inputs) > 1 else [layer.iq]
    return [_quantized(draft, q, x, "iq") for q, x in zip(quantizers, inputs, strict=True)]


def _activated(draft: Draft, layer: Any, x: Value) -> Value:
    operation = activation_of({"activation": getattr(layer.activation, "__name__", "of a layer")})
    return (
        x
        if operation == Clip()
        else draft.each(operation, draft.streamed(draft.settled(x)), "activation")
    )


def _of_items(equation: str, *operands: Value | algebra.Kernel) -> str:
    """An equation with its ellipsis spelled out, and no batch axis."""
    terms = equation.replace(" ", "").replace("->", ",").split(",")
    spare = "".join(label for label in ascii_letters if label not in equation)
    filled = spare[: len(operands[0].shape) + 1 - len(terms[0].replace("...", ""))]  # type: ignore[union-attr]
    first, second, result = (term.replace("...", filled) for term in terms)
    batched = isinstance(operands[1], Value)
    if result[:1] != first[0] or second.find(first[0]) != (0 if batched else -1):
        raise NotImplementedError(f"working along the batch axis in {equation}")
    return f"{first[1:]},{second[batched:]}->{result[1:]}"


def _einsum_dense(draft: Draft, layer: Any, x: Value) -> Value:
    quantized = hasattr(layer, "kq")
    kernel, bias = (layer.qkernel, layer.qbias) if quantized else (layer.kernel, layer.bias)
    [x], weights = _inputs(draft, layer, x), algebra.Kernel(keras.ops.convert_to_numpy(kernel))
    y = algebra.einsum(draft, _of_items(layer.equation, x, weights), x, weights)
    if bias is not None:
        y = y.affine(1, np.broadcast_to(keras.ops.convert_to_numpy(bias), (1, *y.shape))[0])
    return _activated(draft, layer, y)


def _einsum(draft: Draft, layer: Any, *inputs: Value) -> Value:
    if len(inputs) != 2:
        raise NotImplementedError(f"an einsum of {len(inputs)} tensors")
    return algebra.einsum(
        draft, _of_items(layer.equation, *inputs), *_inputs(draft, layer, *inputs)
    )


def _dot(draft: Draft, layer: Any, a: Value, b: Value) -> Value:
    if layer.normalize:
        raise NotImplementedError("Dot with normalize=True")
    first, second = list(ascii_letters[: len(a.shape)]), list(ascii_letters[-len(b.shape) :])
    for labels, axis in zip((first, second), np.resize(layer.axes, 2), strict=True):
        labels[axis - (axis > 0)] = "z"
    equation = f"{''.join(first)},{''.join(second)}->{''.join(first + second).replace('z', '')}"
    return algebra.einsum(draft, equation, *_inputs(draft, layer, a, b))


def _item_axes(axes: Sequence[int]) -> list[int]:
    if 0 in axes:
        raise NotImplementedError("working along the batch axis")
    return [axis - 1 for axis in axes]


def _sum(draft: Draft, layer: Any, x: Value) -> Value:
    [x] = _inputs(draft, layer, x)
    return algebra.reduce(draft, x, _item_axes(layer.axes), Reduce(gain=layer.scale))


def _average(draft: Draft, layer: Any, *inputs: Value) -> Value:
    return algebra.merge(draft, "add", _inputs(draft, layer, *inputs)).affine(layer._scale)


def _table(draft: Draft, quantizer: Any, function: Callable[[Any], Any], x: Value) -> Value:
    """A function of each value, which may differ by place, as Keras gives it for every code."""
    signed, bits, integer = (
        np.broadcast_to(part.astype(np.int64), (1, *x.shape)).ravel()
        for part in _formats(quantizer, x.shape)["mask_kbi"]
    )
    counts, fractions = 1 << bits.clip(0), (bits - integer) * (bits > 0)
    lows = -signed * (counts // 2)
    if counts.max() > _MOST_ROWS:
        raise NotImplementedError(f"a table of over {_MOST_ROWS:,} rows")
    codes = lows + np.minimum(np.arange(counts.max())[:, None], counts - 1)
    values = (codes / 2.0**fractions).reshape(-1, *x.shape).astype(np.float32)
    results = keras.ops.convert_to_numpy(function(keras.ops.convert_to_tensor(values)))
    columns = np.vstack([counts, results.reshape(codes.shape)])
    tables, which = np.unique(columns, axis=1, return_inverse=True)
    levels = np.concatenate([table[1 : 1 + int(table[0])] for table in tables.T])
    if len(levels) > _MOST_ROWS:
        raise NotImplementedError(f"tables of over {_MOST_ROWS:,} rows in all")

    # The tables lie end to end, and each value becomes the number of its row.
    starts = np.append(0, tables[0].cumsum())[which.ravel()]
    steps, offsets = (
        a.reshape(x.shape) for a in (2.0**-fractions, (lows - starts) / 2.0**fractions)
    )
    x, edges = _quantized(draft, quantizer, x, "iq"), np.arange(1, len(levels)) - 0.5
    if np.ptp(steps) or np.ptp(offsets):
        x = draft.settled(x, steps, offsets)
    else:
        edges = edges * steps.flat[0] + offsets.flat[0]
    y = draft.each(Staircase(edges, levels, Staircase(edges, levels)), x, "table")
    return Value(y.node, y.stored, y.places, np.ones(y.shape), np.zeros(y.shape))


def _unary_table(draft: Draft, layer: Any, x: Value) -> Value:
    if layer.enable_iq:
        return _table(draft, layer.iq, layer, x)
    if hasattr(layer, "scale"):
        x = x.affine(float(layer.scale[0]), float(layer.bias[0]))
    x = _activated(draft, layer, x)
    return _quantized(draft, layer.oq, x, "oq") if layer.enable_oq else x


def _softmax(draft: Draft, layer: Any, x: Value, *mask: Value) -> Value:
    if mask:
        raise NotImplementedError("softmax with a mask")
    [x], axes, exp = _inputs(draft, layer, x), _item_axes(layer.axes), layer.exp_table
    if layer.stable:
        peaks = algebra.reduce(draft, x, axes, Reduce(maximum=True), "peak")
        powers = _unary_table(draft, exp, algebra.merge(draft, "subtract", [peaks, x], "gap"))
    elif max(exp.oq.bits.shape, default=1) > 1:
        raise NotImplementedError("softmax with stable=False and a table for each place")
    else:

        def function(values: np.ndarray) -> np.ndarray:
            finite = keras.ops.clip(values * layer.input_scaler, -60, 60)
            column = keras.ops.reshape(keras.ops.exp(finite), (-1, *(1 for _ in x.shape)))
            return np.ravel(keras.ops.convert_to_numpy(exp.oq(column)))

        powers = draft.each(staircase_of(function, Clip()), x, "table")
    totals = algebra.reduce(draft, powers, axes, Reduce(), "total")
    return algebra.merge(draft, "multiply", [powers, _unary_table(draft, layer.inv_table, totals)])


def _sums_of_tables(
    draft: Draft, layer: Any, x: Value, outputs: Sequence[int], axes: Sequence[int], normalise: Any
) -> Value:
    """A table for each pair of an input and an output, which are summed along `axes`."""
    if not layer.enable_iq:
        raise NotImplementedError("a layer of tables with no input quantizer")
    shape = (*x.shape, *outputs)
    order = sorted(range(len(shape)), key=lambda axis: axis in axes)  # so that sums come in turn
    x = x.reshaped((*x.shape, *(1 for _ in outputs))).transposed(order)
    every = np.arange(x.places.size).reshape(x.shape)
    x = pick(draft, draft.streamed(x), np.broadcast_to(every, [shape[axis] for axis in order]))
    x = draft.transposed(x, np.argsort(order).tolist())
    terms = _table(
        draft, layer.iq, lambda v: layer.toq(normalise(layer.module(layer.iq(v)[..., None]))), x
    )
    y = algebra.reduce(draft, terms, axes, Reduce())
    return y.reshaped([size for axis, size in enumerate(shape) if axis not in axes])


def _dense_of_tables(draft: Draft, layer: Any, x: Value) -> Value:
    def normalise(terms: Any) -> Any:
        return layer.bn_module(terms) / layer.n_in**0.5 if layer.enable_bn else terms

    y = _sums_of_tables(draft, layer, x, [layer.n_out], [len(x.shape) - 1], normalise)
    return _activated(draft, layer, y)


def _einsum_of_tables(draft: Draft, layer: Any, x: Value) -> Value:
    outputs = layer._bcast[1][len(x.shape) + 1 :]
    y = _sums_of_tables(
        draft, layer, x, outputs, _item_axes(layer._contract_axes), layer._apply_batch_norm
    )
    return _activated(draft, layer, draft.transposed(y, _item_axes(layer._output_transpose[1:])))


def _convolution_of_tables(draft: Draft, layer: Any, x: Value) -> Value:
    check_attributes({"data_format": layer.data_format})
    places = layer.output_shape[1:-1]
    node = window_attributes(layer, x.shape, layer.output_shape[1:])
    margins = [(node[f"pad_{a}"], node[f"pad_{b}"]) for _, a, b in algebra.SIDES[-len(places) :]]
    window = Window.along(layer.kernel_size, layer.strides, layer.dilation_rate, margins)
    patches = draft.operation("Patches", Patches(window), (*places, layer.n_in), x, step="patches")
    return _dense_of_tables(draft, layer, patches)


def _convolution(layer: Any, inputs: Sequence[Any], outputs: Sequence[Any]) -> tuple[Node, ...]:
    """hls4ml's handler, and the dilation that it leaves out."""
    nodes: tuple[Node, ...] = _STOCK_CONVOLUTION(layer, inputs, outputs)
    for node in nodes:
        if "weight_data" in node:
            node |= window_attributes(layer, inputs[0].shape[1:], outputs[0].shape[1:])
    return nodes


_STOCK_CONVOLUTION = layer_handlers["hgq.layers.conv.QConv1D"]
_READERS: dict[str, Callable[..., Value]] = {
    "keras.src.layers.core.einsum_dense.EinsumDense": _einsum_dense,
    "keras.src.layers.merging.dot.Dot": _dot,
    "hgq.layers.core.einsum_dense.QEinsumDense": _einsum_dense,
    "hgq.layers.einsum_dense_batchnorm.QEinsumDenseBatchnorm": _einsum_dense,
    "hgq.layers.ops.einsum.QEinsum": _einsum,
    "hgq.layers.ops.merge.QDot": _dot,
    "hgq.layers.ops.merge.QAveragePow2": _average,
    "hgq.layers.ops.accum.QSum": _sum,
    "hgq.layers.ops.accum.QMeanPow2": _sum,
    "hgq.layers.softmax.QSoftmax": _softmax,
    "hgq.layers.activation.QUnaryFunctionLUT": _unary_table,
    "hgq.layers.activation.QAffinedUnaryFunctionLUT": _unary_table,
    "hgq.layers.table.dense.QDenseT": _dense_of_tables,
    "hgq.layers.table.dense.QEinsumDenseT": _einsum_of_tables,
    "hgq.layers.table.conv.QConvT1D": _convolution_of_tables,
    "hgq.layers.table.conv.QConvT2D": _convolution_of_tables,
}
HANDLERS: dict[str, Any] = {name: partial(_nodes, read) for name, read in _READERS.items()}
HANDLERS |= {f"hgq.layers.conv.QConv{rank}D": _convolution for rank in (1, 2)}

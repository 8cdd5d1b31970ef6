"""Running an ONNX graph node by node: in onnxruntime, and QONNX's quantizers in QONNX."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from qonnx.custom_op.registry import getCustomOp

from pulsegate.errors import PulsegateError

# QONNX would import any other domain as a Python module, so no other is shown to it.
_QONNX = "qonnx.custom_op.general"
_QONNX_ALIASES = (_QONNX, "onnx.brevitas", "finn.custom_op.general")
_QONNX_OPERATORS = ("Quant", "IntQuant", "BipolarQuant", "Trunc")
_CHANNELS_LAST = "qonnx.custom_op.channels_last"
_CHANNELS_LAST_OPERATORS = ("Conv", "MaxPool", "BatchNormalization")


class Operator:
    """One node of the graph."""

    def __init__(self, node: onnx.NodeProto, name: str, model: onnx.ModelProto) -> None:
        self.name, self.kind, self.domain = name, node.op_type, node.domain
        self.inputs, self.outputs = list(node.input), list(filter(None, node.output))
        self.is_qonnx = node.domain in _QONNX_ALIASES and self.kind in _QONNX_OPERATORS
        self.channels_last = node.domain == _CHANNELS_LAST and self.kind in _CHANNELS_LAST_OPERATORS
        self.is_known = self.is_qonnx or self.channels_last or node.domain in ("", "ai.onnx")
        self.attributes = {a.name: _plain(helper.get_attribute_value(a)) for a in node.attribute}
        versions = {opset.domain: opset.version for opset in model.opset_import}
        standard = versions.get("", versions.get("ai.onnx", 13))
        self.version = versions.get(node.domain, 1) if self.is_qonnx else standard
        self._node = onnx.NodeProto()
        self._node.CopyFrom(node)
        self._node.domain = _QONNX * self.is_qonnx
        self._session: Any = None

    @property
    def moved_inputs(self) -> int:
        """How many of its first inputs have their channels last."""
        return self.channels_last * (1 + (self.kind == "Conv"))

    def run(self, arguments: Sequence[np.ndarray | None]) -> list[np.ndarray]:
        """An argument for each input, with None for one that is left out."""
        feed = {
            name: np.moveaxis(array, -1, 1) if at < self.moved_inputs else np.asarray(array)
            for at, (name, array) in enumerate(zip(self.inputs, arguments, strict=True))
            if array is not None
        }
        try:
            results = self._run_qonnx(feed) if self.is_qonnx else self._run_onnx(feed)
        except Exception as error:  # both raise many kinds, all of them about the node
            cause = str(error).rpartition(" : ")[2].strip()[-300:]
            raise PulsegateError(f"layer {self.name}: {self.kind} does not run: {cause}") from error
        return [np.moveaxis(y, 1, -1) for y in results] if self.channels_last else results

    def _run_qonnx(self, feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        self._session = self._session or getCustomOp(self._node, self.version)
        self._session.execute_node(feed, None)
        return [np.asarray(feed[name]) for name in self.outputs]

    def _run_onnx(self, feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        if self._session is None:
            if self.kind == "Conv" and self.attributes.get("auto_pad", "").startswith("SAME"):
                self._spell_out_padding(*(feed[name].shape[2:] for name in self.inputs[:2]))
            inputs = [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), None)
                for name, x in feed.items()
            ]
            outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
            graph = helper.make_graph([self._node], "node", inputs, outputs)
            opsets = [helper.make_opsetid("", self.version)]
            model = helper.make_model_gen_version(graph, opset_imports=opsets)
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = 1, 4
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
        return list(self._session.run(None, feed))

    def _spell_out_padding(self, sizes: Sequence[int], kernel: Sequence[int]) -> None:
        """onnxruntime refuses SAME with dilation, which is how PyTorch exports padding="same"."""
        strides, rates = (np.array(self.attributes.get(key, 1)) for key in ("strides", "dilations"))
        if rates.max() > 1:
            total = ((np.array(kernel) - 1) * rates - (np.array(sizes) - 1) % strides).clip(0)
            before = (total + (self.attributes["auto_pad"] == "SAME_LOWER")) // 2
            kept = [a for a in self._node.attribute if a.name not in ("auto_pad", "pads")]
            pads = helper.make_attribute("pads", [*before.tolist(), *(total - before).tolist()])
            del self._node.attribute[:]
            self._node.attribute.extend([*kept, pads])


def _plain(attribute: Any) -> Any:
    return attribute.decode() if isinstance(attribute, bytes) else attribute

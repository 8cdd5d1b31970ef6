"""ONNX and QONNX models. One run of the graph gives every constant and every shape."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import external_data_helper, helper, inliner, numpy_helper

from pulsegate.errors import PulsegateError

from ...checking import Original, Reading
from ...faults import Faults, class_fault
from .algebra import Kernel
from .draft import Draft, Value
from .onnx_calls import Call
from .onnx_operators import READERS
from .onnx_quantizers import QUANTIZERS, quantized_constant
from .onnx_runner import Operator

_SOFTPLUS_STRAIGHT = 16
_OF_SHAPE = ("Shape", "Size")
_NEVER_CONSTANT = ("If", "Loop", "Scan", "SequenceMap", "Random", "Bernoulli", "Multinomial")


def open_onnx(file: Path) -> "OnnxModel":
    return OnnxModel(onnx.load(file, format="protobuf"))


def external_files(file: Path) -> list[str]:
    model = onnx.load(file, format="protobuf", load_external_data=False)
    tensors = [*model.graph.initializer, *(a.t for n in model.graph.node for a in n.attribute)]
    outside = filter(external_data_helper.uses_external_data, tensors)
    return sorted({external_data_helper.ExternalDataInfo(t).location for t in outside})


class OnnxModel(Original):
    def __init__(self, model: onnx.ModelProto) -> None:
        model = inliner.inline_local_functions(model) if model.functions else model
        graph = model.graph
        self._samples = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self._constants = {name: Kernel(array) for name, array in self._samples.items()}
        self._inputs = [port for port in graph.input if port.name not in self._constants]
        self.output_tensors = [port.name for port in graph.output]
        if not self._inputs or not self.output_tensors:
            raise PulsegateError("the model has no inputs, or no outputs")
        nodes = _with_plain_softplus(graph, self._samples)
        operators = [Operator(n, name, model) for n, name in zip(nodes, _names(nodes), strict=True)]
        self.framework = "QONNX" if any(o.is_qonnx for o in operators) else "onnxruntime"
        self._operators = self._varying(operators)

        self._samples |= {port.name: _zeros(port) for port in self._inputs}
        self._batch = len(self._samples[self._inputs[0].name])
        for operator in operators:
            if missing := set(operator.inputs) - {"", *self._samples}:
                raise PulsegateError(
                    f"layer {operator.name}: nothing before it makes {min(missing)}"
                )
            results = operator.run([self._samples.get(name) for name in operator.inputs])
            self._samples |= zip(operator.outputs, results, strict=True)
            if operator not in self._operators:
                self._constants |= zip(operator.outputs, map(Kernel, results), strict=True)
                if kernel := quantized_constant(operator, self._constants):
                    self._constants[operator.outputs[0]] = kernel

    def read(self, shown: Collection[str] | None = None) -> Reading:
        """`shown` are the tensors that can be checked, if not all."""
        draft, faults = Draft(), Faults()
        inputs = [draft.input(p.name, self._samples[p.name].shape[1:]) for p in self._inputs]
        values = {port.name: x for port, x in zip(self._inputs, inputs, strict=True)}
        if shown is None:  # an input of integers drops the check's fractions
            values = {name: draft.shown(x, name) for name, x in values.items()}
        for operator in self._operators:
            draft.layer = operator.name
            samples = [self._samples[name] for name in operator.outputs]
            results = [draft.input("unread", sample.shape[1:]) for sample in samples]
            with faults.of(operator.name):
                results = self._read(draft, operator, values)
            for name, y in zip(operator.outputs, results, strict=False):
                y = replace(y, layer=operator.name)
                values[name] = draft.shown(y, name) if shown is None or name in shown else y
        faults += [f"the output {n} is a constant" for n in self.output_tensors if n not in values]
        faults.refuse()
        return draft.reading(inputs, [values[name] for name in self.output_tensors])

    def tensors(
        self, inputs: Sequence[np.ndarray], wanted: Collection[str]
    ) -> Mapping[str, np.ndarray]:
        count, parts = len(inputs[0]), []
        for start in range(0, count, self._batch):
            values = dict(self._samples)
            for port, array in zip(self._inputs, inputs, strict=True):
                like = values[port.name]
                batch = np.resize(array[start : start + self._batch], like.shape)
                values[port.name] = batch.astype(like.dtype)
            for operator in self._operators:
                results = operator.run([values.get(name) for name in operator.inputs])
                values |= zip(operator.outputs, results, strict=True)
            parts.append([values[name] for name in wanted])
        joined = zip(wanted, zip(*parts, strict=True), strict=True)
        return {name: np.concatenate(arrays)[:count] for name, arrays in joined}

    def _varying(self, operators: Sequence[Operator]) -> list[Operator]:
        """Those that compute on the inputs. Unless all can be read, nothing is run."""
        varying, found, faults = {port.name for port in self._inputs}, [], Faults()
        for operator in operators:
            kind = operator.kind
            if varying & {*operator.inputs} and kind not in _OF_SHAPE:
                varying |= {*operator.outputs}
                found.append(operator)
            if not operator.is_known:
                faults.add(
                    operator.name, f"{kind} of the domain {operator.domain} is not supported"
                )
            elif kind.startswith(_NEVER_CONSTANT) or (operator in found and kind not in READERS):
                faults.add(operator.name, class_fault(kind))
        faults.refuse()
        return found

    def _read(self, draft: Draft, operator: Operator, values: Mapping[str, Value]) -> list[Value]:
        samples = [self._samples[name] for name in operator.outputs]
        if any(sample.shape[:1] != (self._batch,) for sample in samples):
            raise NotImplementedError(f"{operator.kind} that changes the batch axis")
        arguments = [values.get(name) or self._constants.get(name) for name in operator.inputs]
        inputs = [self._samples.get(name) for name in operator.inputs]
        readers = [o for o in self._operators if operator.outputs[0] in o.inputs]
        step = None
        if len(readers) == 1 and readers[0].kind in QUANTIZERS:
            step = self._constants.get(readers[0].inputs[1])
        call = Call(draft, operator, arguments, inputs, samples, step.values if step else None)
        if operator.channels_last:
            return [call.with_channels_last(READERS[operator.kind])]
        results = READERS[operator.kind](call)
        return [results] if isinstance(results, Value) else results


def _with_plain_softplus(graph: Any, constants: Mapping[str, np.ndarray]) -> list[Any]:
    """PyTorch exports Where(x > 20, x, Softplus(x)), which is Softplus(x) to the last bit."""
    makers, nodes = {name: node for node in graph.node for name in node.output}, list(graph.node)
    reads = Counter(name for node in nodes for name in node.input)
    for at, node in enumerate(nodes):
        if node.op_type == "Where" and {*node.input[::2]} <= makers.keys():
            test, x, curve = makers[node.input[0]], node.input[1], makers[node.input[2]]
            found = [(each.op_type, each.input[:1]) for each in (test, curve)]
            far = np.min(constants.get(test.input[-1], 0)) >= _SOFTPLUS_STRAIGHT
            if found == [("Greater", [x]), ("Softplus", [x])] and far and reads[node.input[0]] == 1:
                nodes[at] = helper.make_node("Identity", curve.output, node.output, node.name)
                nodes[nodes.index(test)] = None
    return [node for node in nodes if node is not None]


def _names(nodes: Sequence[Any]) -> list[str]:
    """A node with no name is numbered among those of its kind, as QONNX does it."""
    counts, names = Counter[str](), []
    for node in nodes:
        own = node.name.strip("/").replace("/", "_")
        names.append(own or f"{node.op_type}_{counts[node.op_type]}")
        counts[node.op_type] += 1
    return names


def _zeros(port: onnx.ValueInfoProto) -> np.ndarray:
    """One batch of an input. A batch of no fixed size is one item."""
    kind = port.type.tensor_type
    sizes = [dimension.dim_value for dimension in kind.shape.dim]
    if len(sizes) < 2:
        raise PulsegateError(f"input {port.name} needs a batch axis, and one more")
    if min(sizes[1:]) < 1:
        raise PulsegateError(
            f"input {port.name} has an axis of no fixed size, other than the batch"
        )
    return np.zeros([max(sizes[0], 1), *sizes[1:]], helper.tensor_dtype_to_np_dtype(kind.elem_type))

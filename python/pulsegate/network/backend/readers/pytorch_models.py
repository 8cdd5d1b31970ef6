"""PyTorch and Brevitas models: exported to ONNX to be read, and run in PyTorch to be checked."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import onnx
import torch

from pulsegate.errors import PulsegateError

from ...checking import Original, Reading
from ...layers.base import Shape
from .onnx_models import OnnxModel

_BATCH_VALUES = 1 << 18
_OPSET = 20
_BREVITAS_SCOPES = ("export_handler", "activation_impl", "act_quant")


class PytorchModel(Original):
    """With the two options, the ports have their channels last, as hls4ml's config can ask."""

    framework = "PyTorch"

    def __init__(
        self,
        model: torch.nn.Module,
        input_shapes: Sequence[Shape],
        *,
        takes_channels_last: bool = False,
        gives_channels_last: bool = False,
    ) -> None:
        if not input_shapes:
            raise PulsegateError("a PyTorch model needs `data`, which gives its inputs' shapes")
        if any(
            tensor.device.type != "cpu"
            for tensor in model.state_dict().values()
            if torch.is_tensor(tensor)
        ):
            raise PulsegateError("the model is not on the CPU: give `model.cpu()`")
        self._probe = _Probe(model, takes_channels_last, gives_channels_last)
        self._dtype = next((p.dtype for p in model.parameters()), torch.float32)
        if takes_channels_last:
            input_shapes = [(*shape[1:], shape[0]) for shape in input_shapes]
        self._example = tuple(torch.zeros(1, *shape, dtype=self._dtype) for shape in input_shapes)
        self._of_brevitas = any(map(_is_brevitas, model.modules()))  # which asserts on values
        watched = [x if self._of_brevitas else x.as_subclass(_Watched) for x in self._example]
        with (
            _inference(self._probe),
            _failing(f"take inputs of shape {input_shapes}"),
        ):
            self._names = [f"tensor {n}" for n in range(len(self._probe(*watched)))]
        self.output_tensors = self._names[: self._probe.outputs]

    def read(self) -> Reading:
        with _inference(self._probe), _failing("export to ONNX"):
            exported = self._exported()
        del exported.graph.output[len(self.output_tensors) :]
        _name_by_module(exported.graph)
        return OnnxModel(exported).read(shown=self._names)

    def tensors(
        self, inputs: Sequence[np.ndarray], wanted: Collection[str]
    ) -> Mapping[str, np.ndarray]:
        step, parts = max(1, _BATCH_VALUES // max(array[0].size for array in inputs)), []
        with _inference(self._probe), _failing("take a batch"):
            for start in range(0, len(inputs[0]), step):
                batch = [torch.tensor(x[start : start + step], dtype=self._dtype) for x in inputs]
                results = dict(zip(self._names, self._probe(*batch), strict=True))
                parts.append([results[name].numpy() for name in wanted])
        return dict(zip(wanted, map(np.concatenate, zip(*parts, strict=True)), strict=True))

    def _exported(self) -> onnx.ModelProto:
        names = [f"input{n + 1}" if n else "input" for n in range(len(self._example))]
        options: dict[str, Any] = {"input_names": names, "output_names": self._names}
        # Tracing takes milliseconds where torch.export takes seconds.
        options |= {"dynamo": False, "opset_version": _OPSET, "do_constant_folding": False}
        with warnings.catch_warnings(action="ignore"):
            if self._of_brevitas:
                from brevitas.export import export_qonnx

                return export_qonnx(self._probe, self._example, disable_warnings=False, **options)
            torch.onnx.export(self._probe, self._example, file := io.BytesIO(), **options)
        return onnx.load_model_from_string(file.getvalue())


class _Probe(torch.nn.Module):
    """Gives the model's outputs, and then the result of every call of a layer."""

    def __init__(self, model: torch.nn.Module, takes_last: bool, gives_last: bool) -> None:
        super().__init__()
        self.model, self._takes_last, self._gives_last = model, takes_last, gives_last
        self.outputs = 0

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        seen: list[torch.Tensor] = []

        def note(_: Any, __: Any, result: Any) -> None:
            seen.extend(x.clone() for x in _tensors(result)[:1])  # the next may work in place

        with ExitStack() as hooks:
            for layer in _layers(self.model):
                hooks.enter_context(layer.register_forward_hook(note))
            ours = [x.movedim(x.ndim - 1, 1) if self._takes_last else x.clone() for x in inputs]
            outputs = _tensors(self.model(*ours))
        self.outputs = len(outputs)
        return (*(y.movedim(1, y.ndim - 1) if self._gives_last else y for y in outputs), *seen)


class _Watched(torch.Tensor):
    """An export keeps one branch of the model's code, and the check may never take the other."""

    def _refuse(self, *_: Any) -> Any:
        raise PulsegateError("the model's code branches on values, or takes them out of PyTorch")

    __bool__ = __int__ = __float__ = __index__ = item = tolist = numpy = _refuse


def _layers(model: torch.nn.Module) -> set[torch.nn.Module]:
    """The innermost modules that take the data, and not the weights."""
    children = [child for name, child in model.named_children() if name != "parametrizations"]
    if isinstance(model, torch.jit.ScriptModule):  # which takes no hooks
        return set()
    if _is_brevitas(model) or not children:
        return {model}
    return set().union(*map(_layers, children))


def _is_brevitas(module: torch.nn.Module) -> bool:
    return any(kind.__module__.startswith("brevitas.nn") for kind in type(module).mro())


def _tensors(result: Any) -> list[torch.Tensor]:
    if type(result).__name__.endswith("QuantTensor"):
        return [result.value]
    if isinstance(result, Mapping | tuple | list):
        parts = result.values() if isinstance(result, Mapping) else result
        return [tensor for part in parts for tensor in _tensors(part)]
    return [result] if isinstance(result, torch.Tensor) else []


def _name_by_module(graph: onnx.GraphProto) -> None:
    """As torch.fx names them, and so hls4ml: /model/block/block.0/Conv is block_0."""
    counts = Counter[str]()
    for node in graph.node:
        scopes = [s for s in node.name.split("/")[2:-1] if s not in _BREVITAS_SCOPES]
        pairs = zip(scopes, [*scopes[1:], ""], strict=False)
        name = "_".join(scope for scope, inner in pairs if not inner.startswith(f"{scope}."))
        if not name:
            kind = node.op_type.lower()
            name = f"{kind}_{counts[kind]}" if counts[kind] else kind
            counts[kind] += 1
        node.name = re.sub(r"^(?=\d)|\.", "_", name.removeprefix("model."))


@contextmanager
def _inference(model: torch.nn.Module) -> Iterator[None]:
    training = {module: module.training for module in model.modules()}
    try:
        with torch.no_grad():
            model.eval()
            yield
    finally:
        for module, was in training.items():
            module.training = was


@contextmanager
def _failing(task: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise PulsegateError("the model needs the extra: pip install 'pulsegate[torch]'") from error
    except PulsegateError:
        raise
    except Exception as error:  # of the user's own code, or of the exporter
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:400]
        raise PulsegateError(f"the model does not {task}: {cause}") from error

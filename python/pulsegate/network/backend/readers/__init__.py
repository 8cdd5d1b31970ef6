"""A reader for each framework. Only the one that a model needs is imported."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import hls4ml  # noqa: F401  # it loads our backend, and must find none of it half imported

from pulsegate.errors import PulsegateError

from ...checking import Original
from ...faults import load_error
from ...layers.base import Shape


def from_memory(model: Any, input_shapes: Sequence[Shape] = ()) -> Original:
    """A PyTorch model needs `input_shapes`, which have no batch axis."""
    classes = {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(model).mro()}
    if "keras.Model" in classes:
        from .keras_3 import KerasModel

        return KerasModel(model)
    if "torch.Module" in classes:
        with _extra("torch", "a PyTorch model"):
            from .pytorch_models import PytorchModel

            return PytorchModel(model, input_shapes)
    raise TypeError(f"model must be a Keras or PyTorch model or a path, not {type(model).__name__}")


def from_file(file: Path, weights: Path | None = None) -> Original:
    """`weights` are those of a .json file."""
    with _reading(file):
        if file.suffix.lower() == ".onnx":
            with _extra("onnx", str(file)):
                from .onnx_models import open_onnx

            return open_onnx(file)
        from .keras_files import open_keras

        return open_keras(file, weights)


def external_files(file: Path) -> list[str]:
    """Those in which an .onnx file keeps its weights, relative to its folder."""
    with _reading(file), _extra("onnx", str(file)):
        from .onnx_models import external_files

        return external_files(file)


@contextlib.contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except PulsegateError:
        raise
    except Exception as error:  # the libraries raise many kinds, all of them about the file
        raise load_error(file, error) from error


@contextlib.contextmanager
def _extra(name: str, user: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise PulsegateError(f"{user} needs the extra: pip install 'pulsegate[{name}]'") from error

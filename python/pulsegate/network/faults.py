"""Refusing a model, with everything that is wrong in it at once."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pulsegate.errors import PulsegateError

_RECURRENT = ("RNN", "LSTM", "GRU", "Bidirectional")


class Faults(list[str]):
    def add(self, layer: str, fault: str) -> None:
        self.append(f"layer {layer}: {fault}")

    @contextmanager
    def of(self, layer: str) -> Iterator[None]:
        """Note a NotImplementedError, whose text names what is missing, and carry on."""
        try:
            yield
        except NotImplementedError as error:
            self.add(layer, f"{error} is not supported")

    def refuse(self) -> None:
        if len(faults := list(dict.fromkeys(self))) > 1:
            raise PulsegateError("\n  ".join(["the model cannot be converted:", *faults]))
        if faults:
            raise PulsegateError(faults[0])


def class_fault(kind: str) -> str:
    if any(mark in kind for mark in _RECURRENT):
        return f"{kind} is not supported; recurrent layers are Keras 3's SimpleRNN, GRU and LSTM"
    if "Attention" in kind:
        return f"{kind} is not supported, nor is any attention layer"
    return f"{kind} is not supported"


def load_error(path: Path, error: Exception) -> PulsegateError:
    if unknown := re.search(r"Could not locate \w+ '(\w+)'", str(error)):
        return PulsegateError(f"{path}: {unknown[1]} is not supported")
    return PulsegateError(f"{path} does not load as a model: {cause_of(error)}")


def cause_of(error: Exception) -> str:
    """The line that matters in one of Keras's long messages."""
    text = re.sub(r"\x1b\[\d+m|\{\{.*\}\}", "", str(error)).partition("Arguments received")[0]
    lines = text.strip().splitlines() or [type(error).__name__]
    return lines[-1].strip().removeprefix("Exception encountered: ")[:400]

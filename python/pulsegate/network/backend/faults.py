"""Refusing a model, with everything that is wrong in it at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from pulsegate.errors import PulsegateError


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

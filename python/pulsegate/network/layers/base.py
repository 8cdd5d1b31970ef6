"""What every operation offers, and what it is given to build with."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..formats import WEIGHT_BITS, Rounding
from ..graph import Tensor
from ..operators import Operators

Shape = tuple[int, ...]


class Operation(ABC):
    """`shape` is always that of one item of the result. Arrays hold an item a row."""

    takes_any_width: ClassVar[bool] = False  # so its input need not be narrowed first
    quantizes: ClassVar[bool] = False  # its result has a format of its own

    @abstractmethod
    def evaluate(self, shape: Shape, *inputs: Any) -> np.ndarray:
        """The model's own result, in float64."""

    @abstractmethod
    def build(self, builder: "Builder", shape: Shape, *inputs: Any) -> Tensor:
        """Add its stages."""

    def unquantized(self) -> "Operation":
        """The same, with the model's quantizers taken out."""
        return self


class FixedPoint(Operation):
    """An operation that rounds to a fixed-point format."""

    takes_any_width = quantizes = True

    @property
    @abstractmethod
    def domain(self) -> Rounding:
        """The finest step of its input, and the range beyond which that overflows."""

    @property
    def wraps(self) -> bool:
        return False


@dataclass
class Builder:
    operators: Operators = field(default_factory=Operators)
    default_format: FixedPoint | None = None  # the config's, for whatever has to be rounded
    weight_bits: int = WEIGHT_BITS
    causes: list[str] = field(default_factory=list)  # of the present layer's departures
    saturating: list[Tensor] = field(default_factory=list)  # where the model would not
    peak: Callable[[], float] = lambda: 1.0  # that the present layer's results need room for

    def approximate(self, cause: str) -> None:
        """Own up to a departure from the model."""
        self.causes.append(cause)


def shortest_period(*arrays: np.ndarray) -> list[np.ndarray]:
    """Arrays of one shape, flattened, without the leading axes along which all of them repeat."""
    stacked = np.stack(np.broadcast_arrays(*arrays))
    while stacked.ndim > 1 and (stacked == stacked[:, :1]).all():
        stacked = stacked[:, 0]
    return list(stacked.reshape(len(arrays), -1))

"""Building a network's stages, with the exact range of every tensor."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pulsegate.firmware.core import Word

from . import windows
from .formats import Rounding, as_codes
from .graph import Loadable, Stage, Tensor

MOST_BITS = 62


class Operators:
    """Each method adds the stages of one operation and returns its result.

    One that would make a value of over MOST_BITS raises OverflowError.
    """

    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self.layer = ""  # the one being converted
        self.named = True  # whether streams are named after their layers
        self.shared: set[str] = set()  # tensors that other layers read too
        self._serial = itertools.count()
        self._unrounded: dict[str, Stage] = {}  # by output, those whose quantizer only clips

    def tensor(self, shape: Sequence[int], low: int, high: int, fraction: int) -> Tensor:
        """A tensor with a fresh name that C++ and Verilog accept. Zero is always in its range."""
        if max(-low, high) >= 2**MOST_BITS:
            raise OverflowError
        stem = "_".join(["net", *re.findall("[A-Za-z0-9]+", self.layer * self.named)])[:40].rstrip(
            "_"
        )
        # The serial number keeps apart names that a user's layers or their forks could share.
        name = f"{stem}_{next(self._serial)}"
        return Tensor(name, tuple(map(int, shape)), min(int(low), 0), max(int(high), 0), fraction)

    def stage(
        self,
        kernel: str,
        inputs: list[Tensor],
        y: Tensor,
        tables: Mapping[str, np.ndarray] = {},
        /,
        **members: int | Word,
    ) -> Stage:
        """A kernel that takes a beat a clock."""
        constants = {k: int(v) for k, v in members.items() if not isinstance(v, Word)}
        types = {k: v for k, v in members.items() if isinstance(v, Word)}
        clocks = max(tensor.size for tensor in (*inputs, y))
        self.stages.append(
            Stage(kernel, self.layer, inputs, y, constants, types, {**tables}, clocks)
        )
        return self.stages[-1]

    def rounded_stage(
        self,
        kernel: str,
        inputs: list[Tensor],
        y: Tensor,
        tables: Mapping[str, np.ndarray] = {},
        /,
        **members: int | Word,
    ) -> Stage:
        """A stage that ends in a quantizer, which changes nothing until `round` sets it."""
        idle = {"SHIFT": 0, "OFFSET": 0, "LOW": y.low, "HIGH": y.high}
        self._unrounded[y.name] = self.stage(kernel, inputs, y, tables, **members, **idle)
        return self._unrounded[y.name]

    def round(self, x: Tensor, rounding: Rounding, *, apart: bool = False) -> Tensor:
        """Quantize; inside the stage that made `x`, unless something else needs it unrounded."""
        if rounding == Rounding.to(x.fraction, x.low, x.high):
            return x
        y = self.tensor(x.shape, rounding.low, rounding.high, rounding.fraction)
        if apart or x.name in self.shared or x.name not in self._unrounded:
            self.rounded_stage("requantize", [x], y)
            maker = self._unrounded.pop(y.name)
        else:
            maker = self._unrounded.pop(x.name)
        maker.output = replace(y, shape=maker.output.shape)
        low, high = (rounding.of_code(end, x.fraction) for end in (x.low, x.high))
        maker.constants |= {"SHIFT": x.fraction - rounding.scale, "OFFSET": rounding.offset}
        maker.constants |= {"LOW": low, "HIGH": high}
        if rounding == Rounding.to(x.fraction, low, high):  # a ReLU: a quantizer can still follow
            self._unrounded[y.name] = maker
        return y

    def sealed(self, x: Tensor) -> Tensor:
        """`x`, whose stage no later quantizer may change."""
        self._unrounded.pop(x.name, None)
        return x

    def rescale(
        self, x: Tensor, fraction: int, low: float = -math.inf, high: float = math.inf
    ) -> Tensor:
        """Round to `fraction` bits, and clip to the real values `low` and `high`."""
        unclipped = Rounding.to(fraction, -(2**MOST_BITS), 2**MOST_BITS)
        least, most = (unclipped.of_code(end, x.fraction) for end in (x.low, x.high))
        scale = 2.0**fraction
        return self.round(
            x, Rounding.to(fraction, max(least, low * scale), min(most, high * scale))
        )

    def gather(self, x: Tensor, shape: Sequence[int], plan: windows.Gather) -> Tensor:
        y = self.tensor(shape, x.low, x.high, x.fraction)
        self.stage("gather", [x], y, **plan.constants).clocks = plan.clocks
        return y

    def repeat(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """Upsample or broadcast to `shape`."""
        source = (1,) * (len(shape) - len(x.shape)) + x.shape
        if source == tuple(shape):
            return replace(x, shape=source)
        times = [wanted // size for wanted, size in zip(shape, source, strict=True)]
        return self.gather(x, shape, windows.repeat(source, times))

    def weigh(
        self,
        kernel: str,
        x: Tensor,
        shape: Sequence[int],
        weights: np.ndarray,
        bias: np.ndarray,
        ram_formats: tuple[Rounding, Rounding | None] | None = None,
    ) -> Stage:
        """A `matvec` or a `dot`. `weights`, terms by outputs, and `bias` are already rounded.

        With `ram_formats` for the two, the stage takes any others that those hold.
        """
        of_weights, of_bias = ram_formats or (None, None)
        weight, weight_fraction, weight_ends = _codes_and_ends(weights, of_weights)
        bias_codes, bias_fraction, bias_ends = _codes_and_ends(bias, of_bias)
        fraction = max(x.fraction + weight_fraction, bias_fraction)
        shift = fraction - x.fraction - weight_fraction
        bias_codes, least_bias, most_bias = (
            codes.astype(object) << fraction - bias_fraction
            for codes in (bias_codes, bias_ends[0], bias_ends[-1])
        )
        if of_weights:
            corners = [int(w.flat[0]) * end for w in weight_ends for end in (x.low, x.high)]
            low, high = (np.array([len(weight) * end(corners)], object) for end in (min, max))
        else:
            up, down = (w.sum(0).astype(object) for w in (weight.clip(0), weight.clip(max=0)))
            low, high = up * x.low + down * x.high, up * x.high + down * x.low
        y = self.tensor(
            shape, min((low << shift) + least_bias), max((high << shift) + most_bias), fraction
        )
        tables = {
            "weight": weight if kernel == "matvec" else weight.T.ravel(),
            "bias": bias_codes.astype(np.int64),
        }
        terms, outputs = weight.shape
        sum_t = Word.holding(min(low), max(high))
        stage = self.rounded_stage(
            kernel, [x], y, tables, sum_t=sum_t, TERMS=terms, OUTPUTS=outputs, SUM_SHIFT=shift
        )
        if of_weights:
            bias_word = Word.holding(min(least_bias), max(most_bias)) if of_bias else None
            word = Word.holding(of_weights.low, of_weights.high)
            stage.loadable = Loadable(word, bias_word, weight_fraction, fraction)
        return stage

    def pool(self, x: Tensor, shape: Sequence[int], maximum: bool, halvings: int = 0) -> Tensor:
        """The maximum or the sum of each run of consecutive beats, so that `shape` is left."""
        terms = x.size // math.prod(shape)
        gain = 1 if maximum else terms
        y = self.tensor(shape, x.low * gain, x.high * gain, x.fraction + halvings)
        self.rounded_stage(
            "pool", [x], y, sum_t=y.word, TERMS=terms, MAXIMUM=maximum, NEUTRAL=x.low * maximum
        )
        return y

    def elementwise(self, operation: str, a: Tensor, b: Tensor) -> Tensor:
        shape = np.broadcast_shapes(a.shape, b.shape)
        a, b = self.repeat(a, shape), self.repeat(b, shape)
        if operation == "multiply":
            corners = [p * q for p in (a.low, a.high) for q in (b.low, b.high)]
            y = self.tensor(shape, min(corners), max(corners), a.fraction + b.fraction)
            self.rounded_stage(operation, [a, b], y, A_SHIFT=0, B_SHIFT=0)
            return y
        fraction, shifts, (a_low, a_high), (b_low, b_high) = _aligned(a, b)
        low, high = {
            "add": (a_low + b_low, a_high + b_high),
            "subtract": (a_low - b_high, a_high - b_low),
            "maximum": (max(a_low, b_low), max(a_high, b_high)),
            "minimum": (min(a_low, b_low), min(a_high, b_high)),
        }[operation]
        y = self.tensor(shape, low, high, fraction)
        self.rounded_stage(operation, [a, b], y, **shifts)
        return y

    def concatenate(self, axis: int, a: Tensor, b: Tensor) -> Tensor:
        shape = list(a.shape)
        shape[axis] += b.shape[axis]
        fraction, shifts, a_range, b_range = _aligned(a, b)
        y = self.tensor(shape, min(a_range + b_range), max(a_range + b_range), fraction)
        beats = {"A_BEATS": math.prod(a.shape[axis:]), "B_BEATS": math.prod(b.shape[axis:])}
        self.rounded_stage("concatenate", [a, b], y, joint_t=y.word, **shifts, **beats)
        return y


def _codes_and_ends(
    values: np.ndarray, format: Rounding | None
) -> tuple[np.ndarray, int, list[np.ndarray]]:
    """Their codes and fraction bits, and the least and the greatest code that each could be."""
    if format is None:
        codes, fraction = as_codes(values)
        return codes, fraction, [codes]
    codes = (values * 2.0**format.fraction).astype(np.int64)
    return codes, format.fraction, [np.full_like(codes, end) for end in (format.low, format.high)]


def _aligned(a: Tensor, b: Tensor) -> tuple[int, dict[str, int], list[int], list[int]]:
    """The common fraction, the shifts that reach it, and both ranges after them."""
    fraction = max(a.fraction, b.fraction)
    shifts = {"A_SHIFT": fraction - a.fraction, "B_SHIFT": fraction - b.fraction}
    a_range, b_range = ([t.low << fraction - t.fraction, t.high << fraction - t.fraction]
                        for t in (a, b))  # fmt: skip
    return fraction, shifts, a_range, b_range

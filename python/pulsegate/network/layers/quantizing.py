"""Activations that quantize: to one format, to a format at each place, or to any set of levels."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pulsegate.firmware.core import Word

from ..formats import Rounding, as_codes, exact_fraction
from ..graph import Tensor
from ..operators import MOST_BITS
from .base import Builder, FixedPoint, Operation, Shape
from .curves import Clip

ROUNDING_MODES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "TRN": np.floor,
    "RND": lambda x: np.floor(x + 0.5),
    "RND_CONV": np.rint,
    "RND_MIN_INF": lambda x: np.ceil(x - 0.5),
}
_LEVEL_BITS = 32
_MOST_STEPS = 1 << 16
_ROWS_A_STEP = 8  # up to which a plain table is smaller than a search


@dataclass
class Quantize(FixedPoint):
    rounding: Rounding
    ideal: Operation = field(default_factory=Clip)  # the curve that it stands for

    @property
    def domain(self) -> Rounding:
        r = self.rounding
        return Rounding.to(r.scale, r.low - r.offset, r.high - r.offset)

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        return self.rounding(x)

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        return builder.operators.round(x, self.rounding)

    def unquantized(self) -> Operation:
        return self.ideal


@dataclass
class QuantizeEach(FixedPoint):
    """Codes from `low` to `high`, with `fraction` bits. The three repeat along an item."""

    fraction: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mode: str  # one of ROUNDING_MODES, as in ap_fixed
    saturates: bool = True

    @property
    def wraps(self) -> bool:
        return not self.saturates

    @property
    def domain(self) -> Rounding:
        used = self.fraction[self.high > self.low]
        finest = int(used.max()) if used.size else 0
        low, high = (ends * 2.0 ** (finest - self.fraction) for ends in (self.low, self.high))
        return Rounding.to(finest, low.min(), high.max())

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        scaled = x.reshape(-1, len(self.fraction)) * 2.0**self.fraction
        codes = ROUNDING_MODES[self.mode](scaled)
        if self.wraps:
            codes = (codes - self.low) % (self.high - self.low + 1) + self.low
        return (codes.clip(self.low, self.high) / 2.0**self.fraction).reshape(x.shape)

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        result = self.domain
        common = max(x.fraction, result.fraction)
        unit = 1 << (common - self.fraction).clip(0).astype(object)
        low, high, half = self.low * unit, self.high * unit, unit // 2
        nudge = {"TRN": 0 * half, "RND": half}.get(self.mode, (half - 1).clip(0))
        odd = unit * (unit > 1) * (self.mode == "RND_CONV")
        steps = np.array([(1 << int(n).bit_length()) - 1 for n in self.high - self.low], object)
        tables = {"nudge": nudge, "odd": odd, "low": low, "high": high, "kept": steps * unit}
        widest = (max(-x.low, x.high) << common - x.fraction) + max(unit) + max(steps * unit)
        if widest >= 2**MOST_BITS:
            raise OverflowError
        return builder.operators.stage(
            "requantize_each",
            [x],
            builder.operators.tensor(shape, result.low, result.high, result.fraction),
            {name: table.astype(np.int64) for name, table in tables.items()},
            wide_t=Word.holding(-widest, widest),
            ADD=common - x.fraction,
            DROP=common - result.fraction,
            PLACES=len(unit),
            WRAPS=self.wraps,
        ).output

    def unquantized(self) -> Operation:
        return Clip()


@dataclass
class Staircase(Operation):
    """`levels[k]` for a value that reaches exactly k of the `edges`."""

    edges: np.ndarray
    levels: np.ndarray
    ideal: Operation = field(default_factory=Clip)
    takes_any_width = quantizes = True

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        return self.levels[np.searchsorted(self.edges, x, "right")]

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        every_edge = np.ceil(self.edges * 2.0**x.fraction)
        edges = np.unique(every_edge[(every_edge > x.low) & (every_edge <= x.high)]).astype(
            np.int64
        )
        levels = self.levels[np.searchsorted(every_edge, np.append(x.low, edges), "right")]
        if exact_fraction(levels, _LEVEL_BITS) is None:
            builder.approximate(f"an activation's levels are rounded to {_LEVEL_BITS} bits")
            levels = Rounding.holding(np.abs(levels).max(), _LEVEL_BITS)(levels)
        codes, fraction = as_codes(levels)
        y = builder.operators.tensor(shape, codes.min(), codes.max(), fraction)

        first, last = (edges[0] - 1, edges[-1]) if edges.size else (0, 0)
        if last - first < min(_ROWS_A_STEP * len(codes), _MOST_STEPS):
            table = codes[np.searchsorted(edges, np.arange(first, last + 1), "right")]
            builder.operators.stage("lookup", [x], y, {"table": table}, FIRST=first, LAST=last)
            return y
        if len(codes) > _MOST_STEPS:
            raise NotImplementedError(f"a curve with over {_MOST_STEPS:,} levels")
        depth = len(edges).bit_length()
        edges = np.pad(edges, (0, 2**depth - 1 - len(edges)), "edge")
        heap = [edges[2**below - 1 :: 2 ** (below + 1)] for below in reversed(range(depth))]
        tables = {
            "edge": np.concatenate([edges[:1], *heap]),
            "level": np.pad(codes, (0, 2**depth - len(codes)), "edge"),
        }
        wide_t = Word.holding(min(x.low, -1), x.high)
        builder.operators.stage("staircase", [x], y, tables, wide_t=wide_t, DEPTH=depth)
        return y

    def unquantized(self) -> Operation:
        return self.ideal

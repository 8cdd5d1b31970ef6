"""A vector times constant weights, as adders that its outputs share."""

import json
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pulsegate.cache import cached

from .circuit import Circuit, Wire

_DSP_DIGITS = 5  # a weight that would take four adders is cheaper on a DSP slice
_SOLVER_BITS = 24  # it works in float32
_SOLVED_AT_ONCE = 128  # inputs, and outputs; its time grows with the square of the weights
_EXTRA_LEVELS = 2  # of adders, over the fewest, that sharing may cost


class _Sum(NamedTuple):
    """sign * wire * 2**shift, where the wire is the inputs times `weights`."""

    wire: Wire
    weights: np.ndarray
    shift: int = 0
    sign: int = 1
    depth: int = 0


def signed_digits(weights: np.ndarray) -> np.ndarray:
    """The fewest powers of two that make each weight, added or subtracted."""
    size = np.abs(weights)
    return np.bitwise_count(size ^ 3 * size).astype(np.int64)


def on_slices(weights: np.ndarray, slices: float) -> np.ndarray:
    """Which weights get a DSP slice: the dearest in adders, while slices last."""
    digits = signed_digits(weights).ravel()
    dearest = np.argsort(-digits, kind="stable")[: int(min(max(slices, 0), digits.size))]
    chosen = np.zeros(digits.size, bool)
    chosen[dearest] = digits[dearest] >= _DSP_DIGITS
    return chosen.reshape(weights.shape) | (np.abs(weights) >> _SOLVER_BITS > 0)


def weighted_sums(
    circuit: Circuit, x: Sequence[Wire], weights: np.ndarray, multiplied: np.ndarray
) -> list[tuple[Wire, int]]:
    """For each output of `weights`, which is terms by outputs: a wire, and a sign to give it."""
    graph = _Graph(circuit, x)
    varies = np.array([not wire.is_constant for wire in x])[:, None]
    added = weights * (varies & ~multiplied)
    parts: list[list[_Sum]] = [[] for _ in weights.T]
    for first in range(0, weights.shape[1], _SOLVED_AT_ONCE):
        for top in range(0, len(weights), _SOLVED_AT_ONCE):
            block = added[top:, first:][:_SOLVED_AT_ONCE, :_SOLVED_AT_ONCE]
            for output, found in enumerate(graph.solve(block, top), first):
                parts[output] += [found] if found else []
    for term, output in np.argwhere((weights != 0) & (multiplied | ~varies)):
        parts[output].append(graph.product(term, int(weights[term, output])))
    return [graph.total(terms, wanted) for terms, wanted in zip(parts, weights.T, strict=True)]


class _Graph:
    def __init__(self, circuit: Circuit, x: Sequence[Wire]) -> None:
        self.circuit = circuit
        self.lows, self.highs = np.array([(wire.low, wire.high) for wire in x], object).T
        self.inputs = list(map(_Sum, x, np.eye(len(x), dtype=int).astype(object)))

    def solve(self, block: np.ndarray, top: int) -> list[_Sum | None]:
        if not block.any():
            return []
        values: list[_Sum | None] = [*self.inputs[top:][: len(block)]]
        ranges = [(s.wire.low, s.wire.high) for s in values if s]
        for operations, outputs in _solution(block, ranges):
            made: list[_Sum | None] = []
            for first, second, shift, sign in operations:
                if second is None:
                    made.append(_scaled(values[first], shift, sign))
                else:
                    a, b = made[first], _scaled(made[second], shift, sign)
                    made.append(self.add(a, b) if a and b else a or b)
            values = [_scaled(made[at], *scale) if at >= 0 else None for at, *scale in outputs]
        return values

    def product(self, term: int, weight: int) -> _Sum:
        x, factor = self.inputs[term], Wire.constant(weight)
        self.circuit.multipliers += not x.wire.is_constant
        weights = x.weights * weight
        return _Sum(self._wire(f"{x.wire.cpp} * {factor.cpp}", weights), weights, depth=2)

    def add(self, a: _Sum, b: _Sum) -> _Sum:
        """The term that is shifted is the one subtracted, so the other's low bits pass as wires."""
        a, b = sorted((a, b), key=lambda s: (s.shift, -s.sign))
        apart, sign = b.shift - a.shift, a.sign * b.sign
        weights = a.weights + sign * (b.weights << apart)
        text = f"{a.wire.cpp} {'+' if sign > 0 else '-'} {b.wire.shifted(apart).cpp}"
        return _Sum(self._wire(text, weights), weights, a.shift, a.sign, max(a.depth, b.depth) + 1)

    def total(self, terms: list[_Sum], wanted: np.ndarray) -> tuple[Wire, int]:
        while len(terms) > 1:
            a, b, *terms = sorted(terms, key=lambda s: s.depth)
            terms.append(self.add(a, b))
        if not terms:
            return Wire.constant(0), 1
        wire, weights, shift, sign, _ = terms[0]
        up, down = max(shift, 0), max(-shift, 0)
        assert (sign * weights << up == wanted.astype(object) << down).all(), "a wrong adder graph"
        if down:
            wire = self.circuit.wire(f"{wire.cpp} >> {down}", wire.low >> down, wire.high >> down)
        return wire.shifted(up), sign

    def _wire(self, text: str, weights: np.ndarray) -> Wire:
        """Its range follows from its weights, which is tighter than from its two terms."""
        ends = weights * self.lows, weights * self.highs
        low, high = np.minimum(*ends).sum(), np.maximum(*ends).sum()
        return self.circuit.wire(f"pg::node<{Wire('', low, high).word.cpp}>({text})", low, high)


def _scaled(value: _Sum | None, shift: int, sign: int) -> _Sum | None:
    return value and value._replace(shift=value.shift + shift, sign=value.sign * sign)


def _solution(weights: np.ndarray, ranges: list[tuple[int, int]]) -> list[list[list]]:
    """alkaid's two graphs in a row. Each is its operations and its outputs.

    An operation is (first, second, shift, sign) for first + sign * second * 2**shift, or with no
    second, for an input times sign * 2**shift. An output is (operation, shift, sign).
    """

    def solve(folder: Path) -> None:
        from alkaid.cmvm import cmvm_solve

        steps = [(float(low), float(high), 1.0) for low, high in ranges]
        kernel = np.ascontiguousarray(weights, np.float32)
        graphs = []
        for found in cmvm_solve(kernel, hard_dc=_EXTRA_LEVELS, qintervals=steps):
            operations = [
                (op.data[0], None, found.inp_shifts[op.data[0]], 1)
                if op.opcode == -1
                else (*op.addr, op.data[0], {0: 1, 1: -1}[op.opcode])
                for op in found.ops
            ]
            signs = [-1 if negated else 1 for negated in found.out_negs]
            outputs = list(zip(found.out_idxs, found.out_shifts, signs, strict=True))
            graphs.append((operations, outputs))
        (folder / "graphs.json").write_text(json.dumps(graphs))

    key = [metadata.version("alkaid"), str((weights.tolist(), ranges, _EXTRA_LEVELS))]
    return list(json.loads((cached("adders", key, solve) / "graphs.json").read_text()))

"""Loads and stores: a kernel's members become registers, and constant arrays become ROMs."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import pairwise

import numpy as np

from pulsegate.firmware.core import Word

from .effects import Table
from .llvm import Address, Argument, Instruction, Module
from .values import Value, Values

STATE = Argument(0)
_MOST_CHOICES = 512
_NOT_A_MEMBER = "a static or global variable, or a local array with a run-time index,"


@dataclass(frozen=True)
class Place:
    """base + offset + stride * index, when `condition` holds."""

    condition: Value
    base: Argument | Address
    offset: int = 0
    stride: int = 0
    index: Value | None = None


Pointer = tuple[Place, ...]  # exactly one of its conditions holds
Registers = dict[int, Value]  # those written so far, by offset


@dataclass
class Layout:
    """How the state's bytes divide into registers, and their ranges. Each pass refines it."""

    reset: bytes
    cuts: list[int] = field(default_factory=list)
    ranges: dict[int, tuple[int, int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.cuts = sorted({0, len(self.reset), *self.cuts})

    def size(self, offset: int) -> int:
        return self.cuts[bisect_left(self.cuts, offset) + 1] - offset

    def word(self, offset: int) -> Word:
        return Word(8 * self.size(offset), signed=True)

    def reset_value(self, offset: int) -> int:
        return int.from_bytes(self.reset[offset:][: self.size(offset)], "little", signed=True)


class Memory:
    def __init__(self, module: Module, values: Values, layout: Layout) -> None:
        self.module, self.values, self.layout = module, values, layout
        self.missing_cuts: set[int] = set()  # while there are any, this pass is only a survey
        self._cuts = set(layout.cuts)
        self.tables: dict[str, Table] = {}
        self.stores: dict[int, Instruction | None] = {}  # the last to each register

    def register(self, offset: int) -> Value:
        """Its value when the step begins."""
        word = self.layout.word(offset)
        low, high = self.layout.ranges.get(offset, (word.low, word.high))
        return self.values.source("state", offset, low, high)

    def advance(self, place: Place, stride: int, index: Value) -> Place:
        v = self.values
        while index.op == "shl" or (index.op in ("add", "mul") and index.args[1].is_constant):
            if index.op == "add":
                place = replace(place, offset=place.offset + stride * index.args[1].low)
            elif index.op == "mul" and index.args[1].low < 0:
                break
            else:
                stride *= 1 << index.detail if index.op == "shl" else index.args[1].low
            index = index.args[0]
        if index.is_constant:
            return replace(place, offset=place.offset + stride * index.low)
        if place.index is not None:
            common = math.gcd(stride, place.stride)
            terms = ((index, stride), (place.index, place.stride))
            index = reduce(v.add, (v.mul(i, v.constant(s // common)) for i, s in terms))
            stride = common
        return replace(place, stride=stride, index=index)

    def load(self, registers: Registers, pointer: Pointer, size: int) -> Value:
        return self.values.choose([(p.condition, self._load(registers, p, size)) for p in pointer])

    def _load(self, registers: Registers, place: Place, size: int) -> Value:
        v = self.values
        if place.base == STATE:
            offsets, position = self._choices(place, size, len(self.layout.reset), _MOST_CHOICES)
            return v.index([self._join(registers, at, size) for at in offsets], position)
        name = place.base.name if isinstance(place.base, Address) else ""
        if not (data := name and self.module.constant_bytes(name)):
            raise NotImplementedError(_NOT_A_MEMBER)
        if place.index is not None:
            self.tables.setdefault(name, Table(name, size, v.origin))
        offsets, position = self._choices(place, size, len(data), len(data))
        if size in (1, 2, 4, 8):
            column = np.ndarray(len(offsets), f"<i{size}", data, offsets.start, offsets.step)
            return v.rom(tuple(column.tolist()), position)
        numbers = (int.from_bytes(data[at : at + size], "little", signed=True) for at in offsets)
        return v.rom(tuple(numbers), position)

    def store(self, registers: Registers, pointer: Pointer, size: int, value: Value) -> None:
        v = self.values
        for place in pointer:
            if place.base != STATE:
                raise NotImplementedError(_NOT_A_MEMBER)
            offsets, position = self._choices(place, size, len(self.layout.reset), _MOST_CHOICES)
            for number, offset in enumerate(offsets):
                when = v.both(place.condition, v.equal(position, v.constant(number)))
                for start in self._pieces(offset, size):
                    piece = v.wrap(v.shr(value, 8 * (start - offset)), self.layout.word(start))
                    old = registers.get(start) or self.register(start)
                    registers[start], self.stores[start] = v.select(when, piece, old), v.origin

    def spans(self, pointers: list[Pointer], size: int) -> list[tuple[int, int]]:
        """A block copy as (start, size) pieces, none of which straddles a register."""
        cuts = {0, size}
        for place in (p for pointer in pointers for p in pointer if p.base == STATE):
            cuts |= {c - place.offset for c in self._cuts if 0 < c - place.offset < size}
        return [(start, end - start) for start, end in pairwise(sorted(cuts))]

    def _choices(self, place: Place, size: int, limit: int, most: int) -> tuple[range, Value]:
        """The offsets within the object that a place can mean, and which of them it does."""
        index, stride = place.index or self.values.zero, place.stride or 1
        first = max(index.low, -(place.offset // stride))
        last = min(index.high, (limit - size - place.offset) // stride)
        if last < first:
            raise NotImplementedError("an access beyond the end of an array")
        if last - first >= most:
            raise NotImplementedError(f"an array of over {most} registers (use pg::ram)")
        start = place.offset + first * stride
        offsets = range(start, start + (last - first) * stride + 1, stride)
        return offsets, self.values.sub(index, self.values.constant(first))

    def _pieces(self, offset: int, size: int) -> list[int]:
        if missing := {offset, offset + size} - self._cuts:
            self.missing_cuts |= missing
            return []
        cuts = self.layout.cuts
        return cuts[bisect_left(cuts, offset) : bisect_left(cuts, offset + size)]

    def _join(self, registers: Registers, offset: int, size: int) -> Value:
        v, word = self.values, Word(8 * size, signed=True)
        if not (pieces := self._pieces(offset, size)):
            return v.source("unsurveyed", (offset, size), word.low, word.high)
        *lower, (start, result) = ((at, registers.get(at) or self.register(at)) for at in pieces)
        result = v.shl(result, 8 * (start - offset))
        for start, piece in lower:
            unsigned = v.wrap(piece, Word(8 * self.layout.size(start)))
            result = v.either(result, v.shl(unsigned, 8 * (start - offset)))
        return result

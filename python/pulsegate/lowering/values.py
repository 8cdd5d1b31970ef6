"""Integer expressions with known ranges, simplified as they are built.

A value is a true integer and never overflows; only `wrap` drops bits. Its range gives its width.
"""

import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pulsegate.firmware.core import Word

from .llvm import Instruction

_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
ON_SLICE = "on a DSP slice"  # the detail of a product or a sum that is one link of a chain
_MOVES_BITS = ("shl", "shr", "wrap", "and", "or")


@dataclass(frozen=True, eq=False, repr=False)
class Value:
    serial: int  # greater than its arguments'
    op: str
    args: tuple["Value", ...]
    detail: Any  # a shift, a Word, a table, or what a source stands for
    low: int
    high: int
    origin: Instruction | None  # the first that needed it

    @property
    def word(self) -> Word:
        return Word.holding(self.low, self.high)

    @property
    def signed_bits(self) -> int:
        return self.word.bits + (not self.word.signed)

    @property
    def inputs(self) -> tuple["Value", ...]:
        """Its arguments, by the name that an effect has for them."""
        return self.args

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    @property
    def is_wiring(self) -> bool:
        """Whether it only selects, moves or joins bits."""
        return self.op in ("wrap", "shl", "shr") or self.is_join

    @property
    def is_join(self) -> bool:
        """Whether it is an `or` of values that have no bit in common."""
        return self.op == "or" and not self.args[0].mask & self.args[1].mask

    @cached_property
    def mask(self) -> int:
        """The bits that can be 1."""
        every = -1 if self.low < 0 else (1 << self.high.bit_length()) - 1
        match self.op, [arg.mask for arg in self.args] if self.op in _MOVES_BITS else []:
            case "constant", _:
                return self.low
            case "shl", [a]:
                return int(a << self.detail)
            case "shr", [a]:
                return int(a >> self.detail)
            case "wrap", [a] if not self.detail.signed:
                return a & every
            case "and", [a, b]:
                return a & b
            case "or", [a, b]:
                return a | b
        return every

    def equals(self, number: int) -> bool:
        return self.low == self.high == number

    def fits(self, word: Word) -> bool:
        return word.low <= self.low and self.high <= word.high


class Values:
    """Builds values; equal expressions are the same object."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Value] = {}
        self.origin: Instruction | None = None  # of the values that are built from now on
        self.zero, self.one = self.constant(0), self.constant(1)

    def _make(
        self, op: str, args: Sequence[Value], low: int, high: int, detail: Any = None
    ) -> Value:
        if low == high:
            op, args, detail = "constant", (), low
        key = (op, *args, detail)
        if key not in self._known:
            serial = len(self._known)
            self._known[key] = Value(serial, op, tuple(args), detail, low, high, self.origin)
        return self._known[key]

    def constant(self, number: int) -> Value:
        return self._make("constant", (), number, number)

    def source(self, op: str, detail: Hashable, low: int, high: int) -> Value:
        """What comes from outside the expression: a port, a register or a RAM."""
        return self._make(op, (), low, high, detail)

    def rom(self, table: tuple[int, ...], address: Value) -> Value:
        return self._make("rom", [address], min(table), max(table), table)

    def updated(self, register: Value, new: Value) -> Value:
        """`new` as the register that takes it shows it, a stage later."""
        return self._make("updated", [new], register.low, register.high, register.detail)

    def add(self, a: Value, b: Value) -> Value:
        a, b = _constant_last(a, b)
        if b.equals(0):
            return a
        if b.is_constant and a.op == "add" and a.args[1].is_constant:
            return self.add(a.args[0], self.constant(a.args[1].low + b.low))
        if common := min(_trailing_zeros(a), _trailing_zeros(b)):
            return self.shl(self.add(self.shr(a, common), self.shr(b, common)), common)
        return self._make("add", [a, b], a.low + b.low, a.high + b.high)

    def sub(self, a: Value, b: Value) -> Value:
        if b.is_constant:
            return self.add(a, self.constant(-b.low))
        return self._make("sub", [a, b], a.low - b.high, a.high - b.low)

    def mul(self, a: Value, b: Value) -> Value:
        a, b = _constant_last(a, b)
        if b.equals(0) or b.equals(1):
            return a if b.equals(1) else b
        if (i := _trailing_zeros(a)) + (j := _trailing_zeros(b)) and not a.is_constant:
            return self.shl(self.mul(self.shr(a, i), self.shr(b, j)), i + j)
        corners = [p * q for p in (a.low, a.high) for q in (b.low, b.high)]
        return self._make("mul", [a, b], min(corners), max(corners))

    def on_slice(self, op: str, a: Value, b: Value) -> Value:
        """A `mul` or an `add` just as it is given. It is signed, as the slice's own result is."""
        ends = [p * q if op == "mul" else p + q for p in (a.low, a.high) for q in (b.low, b.high)]
        return self._make(op, [a, b], min(-1, *ends), max(ends), ON_SLICE)

    def bitwise(self, op: str, a: Value, b: Value) -> Value:
        a, b = _constant_last(a, b)
        if a.is_constant:
            return self.constant(_BITWISE[op](a.low, b.low))
        if b.equals(0):
            return b if op == "and" else a
        if a is b:
            return self.zero if op == "xor" else a
        if b.is_constant and (simple := self._with_constant(op, a, b.low)):
            return simple
        word = Word.holding(min(a.low, b.low), max(a.high, b.high))
        tops = [x.high for x in (a, b) if x.low >= 0]
        if op == "and" and tops:
            return self._make(op, [a, b], 0, min(tops))
        return self._make(op, [a, b], word.low, word.high)

    def _with_constant(self, op: str, a: Value, number: int) -> Value | None:
        if op == "xor" and a.op == "xor" and a.args[1].is_constant:
            return self.bitwise(op, a.args[0], self.constant(a.args[1].low ^ number))
        if op == "or" and number == 1 and a.fits(Word(1)):
            return self.one
        if op != "and":
            return None
        zeros = (number & -number).bit_length() - 1
        run = number >> zeros
        if run == -1:
            return self.shl(self.shr(a, zeros), zeros)
        if run > 0 and not run & run + 1:  # one run of ones: only wiring
            return self.shl(self.wrap(self.shr(a, zeros), Word(run.bit_length())), zeros)
        return None

    def shl(self, a: Value, count: int) -> Value:
        if a.op == "shl":
            a, count = a.args[0], count + a.detail
        return self._make("shl", [a], a.low << count, a.high << count, count) if count else a

    def shr(self, a: Value, count: int) -> Value:
        """Division by 2**count, rounded down."""
        if a.op == "shl":
            left = a.detail - count
            return self.shl(a.args[0], left) if left >= 0 else self.shr(a.args[0], -left)
        if a.op == "shr":
            a, count = a.args[0], count + a.detail
        if a.is_join and len(parts := [x for x in a.args if x.mask >> count]) == 1:
            return self.shr(parts[0], count)
        return self._make("shr", [a], a.low >> count, a.high >> count, count) if count else a

    def wrap(self, a: Value, word: Word) -> Value:
        """The low bits of `a`, read as `word`."""
        if a.fits(word):
            return a
        if a.is_constant:
            return self.constant((a.low - word.low) % (1 << word.bits) + word.low)
        if a.op == "wrap" and a.detail.bits >= word.bits:
            return self.wrap(a.args[0], word)
        if a.is_join and len(parts := [x for x in a.args if x.mask % (1 << word.bits)]) == 1:
            return self.wrap(parts[0], word)
        if a.op == "shl":
            if a.detail >= word.bits:
                return self.zero
            return self.shl(self.wrap(a.args[0], Word(word.bits - a.detail, word.signed)), a.detail)
        return self._make("wrap", [a], word.low, word.high, word)

    def bit(self, a: Value, index: int) -> Value:
        return self.wrap(self.shr(a, index), Word(1))

    def equal(self, a: Value, b: Value) -> Value:
        a, b = _constant_last(a, b)
        if a is b or a.high < b.low or b.high < a.low:
            return self.constant(int(a is b))
        if common := min(_trailing_zeros(a), _trailing_zeros(a if b.equals(0) else b)):
            return self.equal(self.shr(a, common), self.shr(b, common))
        if b.is_constant and a.fits(Word(1)):
            return a if b.low else self.negate(a)
        return self._make("equal", [a, b], 0, 1)

    def less(self, a: Value, b: Value) -> Value:
        if a.high < b.low or a.low >= b.high or a is b:
            return self.constant(int(a.high < b.low))
        if b.equals(0):
            return self.bit(a, a.word.bits - 1)
        if a.is_constant:
            return self.negate(self.less(b, self.constant(a.low + 1)))
        if b.equals(1) and a.low >= 0:
            return self.equal(a, self.zero)
        if b.is_constant and (zeros := _trailing_zeros(b)):
            return self.less(self.shr(a, zeros), self.shr(b, zeros))
        return self._make("less", [a, b], 0, 1)

    def select(
        self, when: Value, a: Value, b: Value, within: tuple[int, int] | None = None
    ) -> Value:
        """`a` if `when` is 1, else `b`. `within` is a range that the caller can vouch for."""
        if when.is_constant or a is b:
            return a if when.high else b
        if when.op == "xor" and when.args[1].equals(1):
            return self.select(when.args[0], b, a, within)
        a = a.args[1] if a.op == "select" and a.args[0] is when else a
        b = b.args[2] if b.op == "select" and b.args[0] is when else b
        if a.fits(Word(1)) and b.fits(Word(1)):
            if a.is_constant:
                return self.either(when, b) if a.low else self.both(self.negate(when), b)
            if b.is_constant:
                return self.either(self.negate(when), a) if b.low else self.both(when, a)
        low, high = within or (min(a.low, b.low), max(a.high, b.high))
        return self._make("select", [when, a, b], low, high, within)

    def minimum(self, a: Value, b: Value) -> Value:
        # Up to a limit such as 255, `a < 256` says as much as `a < 255`, and looks at fewer bits.
        bound = self.constant(b.low + 1) if b.is_constant and b.low % 2 else b
        return self.select(
            self.less(_unlimited(a, a.low, b), bound),
            a,
            b,
            (min(a.low, b.low), min(a.high, b.high)),
        )

    def maximum(self, a: Value, b: Value) -> Value:
        below = self.less(_unlimited(a, a.high, b), b)
        return self.select(below, b, a, (max(a.low, b.low), max(a.high, b.high)))

    def negate(self, condition: Value) -> Value:
        return self.bitwise("xor", condition, self.one)

    def both(self, a: Value, b: Value) -> Value:
        return self.bitwise("and", a, b)

    def either(self, a: Value, b: Value) -> Value:
        return self.bitwise("or", a, b)

    def choose(self, cases: Sequence[tuple[Value, Value]]) -> Value:
        """The value whose condition holds, given that exactly one does."""
        conditions: dict[Value, Value] = {}
        for when, value in cases:
            conditions[value] = self.either(conditions.get(value, self.zero), when)
        *others, result = conditions
        for value in reversed(others):
            result = self.select(conditions[value], value, result)
        return result

    def index(self, options: Sequence[Value], position: Value, level: int = 0) -> Value:
        """options[position], as a tree of multiplexers."""
        if len(options) == 1:
            return options[0]
        when = self.bit(position, level)
        pairs = [options[i : i + 2] for i in range(0, len(options), 2)]
        return self.index([self.select(when, p[-1], p[0]) for p in pairs], position, level + 1)

    def like(self, model: Value, args: Sequence[Value]) -> Value:
        """The same operation on equal arguments that are expressed otherwise."""
        return self._make(model.op, args, model.low, model.high, model.detail)


def reachable(roots: Sequence[Value]) -> list[Value]:
    """The roots and all that they are made of, arguments first."""
    found, waiting = set(roots), list(roots)
    while waiting:
        fresh = {arg for arg in waiting.pop().args if arg not in found}
        found |= fresh
        waiting += fresh
    return sorted(found, key=lambda value: value.serial)


def signed_digits(number: int) -> list[tuple[int, int]]:
    """The fewest (sign, place) whose sign * 2**place add up to the number."""
    digits, place = [], 0
    while number:
        if number & 1:
            digits.append((sign := 2 - (number & 3), place))
            number -= sign
        number, place = number >> 1, place + 1
    return digits


def _constant_last(a: Value, b: Value) -> tuple[Value, Value]:
    return (b, a) if (a.is_constant, a.serial) > (b.is_constant, b.serial) else (a, b)


def _unlimited(a: Value, limit: int, other: Value) -> Value:
    """What `a` was before it was held to `limit`, if it compares with `other` just as `a` does.

    A saturation then tests both of its limits at once.
    """
    if a.op == "select" and a.detail and other.is_constant and a.low < other.low < a.high:
        held, free = sorted(a.args[1:], key=lambda arm: not arm.is_constant)
        if held.equals(limit):
            return free
    return a


def _trailing_zeros(a: Value) -> int:
    if a.is_constant:
        return (a.low & -a.low).bit_length() - 1 if a.low else 0
    return int(a.detail) if a.op == "shl" else 0

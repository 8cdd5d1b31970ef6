"""LLVM's integer instructions as values.

A value that stands for an N-bit integer is only congruent to it modulo 2**N. It is wrapped when
an instruction reads it as signed or unsigned, and only if its range says that it must be.
"""

import itertools
from functools import reduce

from pulsegate.firmware.core import Word

from .values import Value, Values


class Arithmetic:
    def __init__(self, values: Values) -> None:
        self.values = values

    def read(self, a: Value, bits: int, signed: bool) -> Value:
        return self.values.wrap(a, Word(bits, signed))

    def bounded(self, a: Value, bits: int) -> Value:
        """No wider than its type. A one-bit value is always 0 or 1."""
        return a if a.fits(Word(bits)) else self.read(a, bits, bits > 1)

    def compute(self, name: str, bits: int, operand_bits: int, *args: Value) -> Value | None:
        """An instruction or intrinsic by name; None if it is not one that hardware is made for."""
        v, a, b = self.values, args[0], args[-1]
        match name:
            case "add" | "sub" | "mul":
                return (
                    v.add(a, b) if name == "add" else v.sub(a, b) if name == "sub" else v.mul(a, b)
                )
            case "and" | "or" | "xor":
                return v.bitwise(name, a, b)
            case "trunc" | "freeze":
                return a
            case "zext" | "sext":
                return self.read(a, operand_bits, name == "sext")
            case "shl" | "lshr" | "ashr":
                return self._shift(name, a, b, bits)
            case "udiv" | "sdiv" | "urem" | "srem":
                x, y = (self.read(arg, bits, name[0] == "s") for arg in args)
                return self._divide(name[1:], x, y.low) if y.is_constant and y.low else None
            case "fshl" | "fshr":
                return self._funnel(name, a, args[1], b, bits)
            case "smin" | "smax" | "umin" | "umax":
                x, y = (self.read(arg, bits, name[0] == "s") for arg in args)
                return v.minimum(x, y) if name.endswith("min") else v.maximum(x, y)
            case "sadd.sat" | "ssub.sat" | "uadd.sat" | "usub.sat":
                word = Word(bits, name[0] == "s")
                x, y = (v.wrap(arg, word) for arg in args)
                exact = v.add(x, y) if "add" in name else v.sub(x, y)
                return v.minimum(v.maximum(exact, v.constant(word.low)), v.constant(word.high))
            case "scmp" | "ucmp":
                x, y = (self.read(arg, operand_bits, name[0] == "s") for arg in args)
                return v.sub(v.less(y, x), v.less(x, y))
            case "abs":
                x = self.read(a, bits, True)
                return v.select(v.less(x, v.zero), v.sub(v.zero, x), x, (0, max(-x.low, x.high)))
            case "ctpop":
                return reduce(v.add, (v.bit(a, i) for i in range(bits)))
            case "ctlz" | "cttz":
                flags = [v.bit(self.read(a, bits, False), i) for i in range(bits)]
                return self._first_set(flags[::-1] if name == "ctlz" else flags, 0)[1]
            case "bswap" | "bitreverse":
                size = 8 if name == "bswap" else 1
                parts = [(v.wrap(v.shr(a, i), Word(size)), i) for i in range(0, bits, size)]
                return reduce(v.either, (v.shl(part, bits - size - i) for part, i in parts))
        return None

    def compare(self, predicate: str, a: Value, b: Value, bits: int) -> Value:
        v = self.values
        if predicate in ("eq", "ne"):
            signed = a.low < 0 or (b.low < 0 and not a.fits(Word(bits)))
            same = v.equal(self.read(a, bits, signed), self.read(b, bits, signed))
            return same if predicate == "eq" else v.negate(same)
        a, b = (self.read(x, bits, predicate[0] == "s") for x in (a, b))
        below = v.less(a, b) if predicate[1:] in ("lt", "ge") else v.less(b, a)
        return below if predicate[2] == "t" else v.negate(below)

    def _shift(self, name: str, a: Value, count: Value, bits: int) -> Value:
        """A barrel shifter. LLVM leaves a count of `bits` or more undefined."""
        v = self.values
        move = v.shl if name == "shl" else v.shr
        a = a if name == "shl" else self.read(a, bits, name == "ashr")
        count = v.wrap(count, Word((bits - 1).bit_length() or 1))
        if count.is_constant:
            return move(a, count.low)
        for level in range(count.word.bits):
            a = self.bounded(v.select(v.bit(count, level), move(a, 1 << level), a), bits)
        return a

    def _divide(self, result: str, x: Value, divisor: int) -> Value:
        """The quotient ("div"), rounded towards zero, or the remainder."""
        v, d, negative = self.values, abs(divisor), self.values.less(x, self.values.zero)
        if -d < x.low and x.high < 2 * d:  # as in a counter that wraps, whose loop must be short
            quotient = v.negate(v.less(x, v.constant(d)))
            product = v.select(quotient, v.constant(d), v.zero)
        else:
            if d & d - 1:
                # A reciprocal, rounded up, whose error never adds up to 1 / d.
                reach = max(-x.low, x.high)
                shift = next(s for s in itertools.count() if -(1 << s) % d * reach < 1 << s)
                quotient = v.add(
                    v.shr(v.mul(x, v.constant((1 << shift) // d + 1)), shift), negative
                )
            else:
                nudge = v.select(negative, v.constant(d - 1), v.zero)
                quotient = v.shr(v.add(x, nudge), d.bit_length() - 1)
            product = v.mul(quotient, v.constant(d))
        if result == "div":
            return quotient if divisor > 0 else v.sub(v.zero, quotient)
        return v.wrap(v.sub(x, product), Word.holding(1 - d if x.low < 0 else 0, d - 1))

    def _funnel(self, name: str, high: Value, low: Value, count: Value, bits: int) -> Value | None:
        v = self.values
        if count.is_constant:
            count = v.constant(self.read(count, bits, False).low % bits)
        elif bits & bits - 1:
            return None
        count = v.wrap(count, Word((bits - 1).bit_length()))
        joined = v.either(v.shl(high, bits), self.read(low, bits, False))
        if name == "fshl":
            return v.shr(self._shift("shl", joined, count, 2 * bits), bits)
        return self._shift("lshr", joined, count, 2 * bits)

    def _first_set(self, flags: list[Value], start: int) -> tuple[Value, Value]:
        """Whether any flag is set, and how many come before the first that is."""
        v = self.values
        if len(flags) == 1:
            return flags[0], v.select(flags[0], v.constant(start), v.constant(start + 1))
        half = len(flags) // 2
        early, early_count = self._first_set(flags[:half], start)
        late, late_count = self._first_set(flags[half:], start + half)
        return v.either(early, late), v.select(early, early_count, late_count)

"""One step of a kernel, from LLVM IR to values and effects. What does not fit is refused."""

import re
from dataclasses import replace
from typing import Any

from pulsegate.errors import PulsegateError
from pulsegate.firmware.beats import limb_count
from pulsegate.firmware.core import Kernel, Word

from .arithmetic import Arithmetic
from .branches import Conditions, Flow
from .conditions import exclusive
from .effects import Effect, Ram, Step
from .llvm import Address, Argument, Block, Instruction, Module
from .memory import STATE, Layout, Memory, Place, Pointer, Registers
from .values import Value, Values, reachable

_HINTS = ("llvm.lifetime", "llvm.assume", "llvm.experimental.noalias", "llvm.invariant")
_NAMES = dict.fromkeys(["udiv", "sdiv", "urem", "srem"], "division by a variable")
# An access, the earlier one in the same step that rules it out, and how to say so.
_CLASHES = {
    "read": [("read", "a second read of a stream")],
    "empty": [("read", "empty() after a read")],
    "write": [("write", "a second write to a stream")],
    "full": [("write", "full() after a write")],
    "ram_read": [("ram_read", "a second read of a RAM"), ("ram_write", "a read after a write")],
    "ram_write": [("ram_write", "a second write to a RAM")],
}
_TRAPS = {
    "llvm.ubsantrap": "a shift or bit index that can exceed its width (mask it, as in n & 31)",
    "llvm.trap": "a trap, or an unsigned number divided by a negative one,",
}
_MOST_RANGE_PASSES = 4
_LIMB_BITS = 64  # see hls/open/lowering/hls_stream.h


def translate(module: Module, number: int, kernel: Kernel) -> Step:
    """Passes repeat until the state's division into registers, and then their ranges, settle."""
    reset = module.constant_bytes(f"pg_reset{number}")
    if reset is None:
        raise PulsegateError(f"{kernel.header}: the members of a kernel need constant initialisers")
    flow, layout, passes = Flow(module, module.function(f"pg_step{number}")), Layout(reset), 0
    while True:
        current = _Pass(module, flow, layout, kernel)
        current.run()
        if current.memory.missing_cuts:
            layout = Layout(reset, [*layout.cuts, *current.memory.missing_cuts])
            continue
        ranges, passes = current.register_ranges(), passes + 1
        if ranges == layout.ranges or passes == _MOST_RANGE_PASSES:
            return current.step(f"struct pg_state{number}")
        layout.ranges = ranges


def _copied(value: Value, registers: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """The range of a value, which may be a register as it stands."""
    return registers[value.detail] if value.op == "state" else (value.low, value.high)


class _Pass:
    def __init__(self, module: Module, flow: Flow, layout: Layout, kernel: Kernel) -> None:
        self.module, self.flow, self.layout, self.kernel = module, flow, layout, kernel
        self.values = Values()
        self.arithmetic = Arithmetic(self.values)
        self.memory = Memory(module, self.values, layout)
        self.conditions = Conditions(flow, self.values)
        self.results: dict[Instruction, Any] = {}
        self.accesses: dict[tuple[str, Any], list[Effect]] = {}
        self.updates: list[Effect] = []
        self.registers: Registers = {}
        self.traps: list[tuple[Instruction, str]] = []  # those that the ranges do not rule out

    def run(self) -> None:
        leaving: dict[Block, Registers] = {}
        for block in self.flow.order:
            self.values.origin = next((i for i in block.instructions if "!dbg" in i.text), None)
            ways = self.conditions.enter(block)
            self.registers = {
                offset: self.values.choose(
                    [
                        (when, leaving[source].get(offset) or self.memory.register(offset))
                        for source, when in ways.items()
                    ]
                )
                for offset in sorted({offset for source in ways for offset in leaving[source]})
            }
            for instruction in block.instructions:
                self.values.origin = (
                    instruction if "!dbg" in instruction.text else self.values.origin
                )
                try:
                    self.results[instruction] = self._execute(instruction, block, ways)
                except NotImplementedError as error:
                    raise self.module.refusal(instruction, str(error)) from None
            leaving[block] = self.registers
        for offset in self.layout.cuts[:-1]:
            self.values.origin = store = self.memory.stores.get(offset)
            old = self.memory.register(offset)
            enable, new = self._change(self.registers.get(offset, old), old, {})
            self.updates.append(Effect("state", offset, enable, (new,), store))

    def step(self, state: str) -> Step:
        """What this pass found. `state` is the struct of the kernel and its counters."""
        if self.traps:
            raise self.module.refusal(*self.traps[0])
        reset = {offset: self.layout.reset_value(offset) for offset in self.layout.cuts[:-1]}
        merged = [self._merge(sites) for sites in self.accesses.values()]
        accesses = [effect for effect in merged if effect.kind not in ("empty", "full")]
        for counter in (e for e in accesses if e.kind == "counter" and e.enable.equals(1)):
            counter.values = (self._holder(counter.values[0]),)
        offsets = [*reset, *(e.target.offset for e in accesses if isinstance(e.target, Ram))]
        paths = {offset: self.module.layouts.path(state, offset) for offset in offsets}
        names = {at: ".".join(path).removeprefix("kernel.") for at, path in paths.items()}
        tables = list(self.memory.tables.values())
        return Step(self.values, [*self.updates, *accesses], reset, tables, names)

    def register_ranges(self) -> dict[int, tuple[int, int]]:
        """A register only ever holds its reset value or one that a step can give it."""
        ranges = {
            at: (old.low, old.high)
            for at in self.layout.cuts[:-1]
            if (old := self.memory.register(at))
        }
        narrowing = True
        while narrowing:  # down the whole of a delay line, which would take a pass for each tap
            narrowing = False
            for update in self.updates:
                offset = update.target
                assert isinstance(offset, int)
                reset, (low, high) = self.layout.reset_value(offset), ranges[offset]
                new = (
                    (reset, reset) if update.enable.equals(0) else _copied(update.values[0], ranges)
                )
                ranges[offset] = max(min(reset, new[0]), low), min(max(reset, new[1]), high)
                narrowing |= ranges[offset] != (low, high)
        return ranges

    def _holder(self, value: Value) -> Value:
        """The register that will hold `value` after this step, or else the value itself."""
        for update in self.updates:
            assert isinstance(update.target, int)
            old = self.memory.register(update.target)
            enable, new = self._change(value, old, {})
            if new is update.values[0] and new.fits(old.word) and old in reachable([value]):
                pairs = (enable, update.enable), (update.enable, enable)
                if all(exclusive(a, self.values.negate(b)) for a, b in pairs):
                    return old
        return value

    def _change(
        self, new: Value, old: Value, seen: dict[Value, tuple[Value, Value]]
    ) -> tuple[Value, Value]:
        """Split a register's next value into a clock enable and what it takes when enabled."""
        v = self.values
        if new is old or new.op != "select":
            return v.constant(int(new is not old)), new
        if new not in seen:
            when = new.args[0]
            (a_on, a), (b_on, b) = (self._change(arm, old, seen) for arm in new.args[1:])
            value = b if a_on.equals(0) else a if b_on.equals(0) else v.select(when, a, b)
            unchanged = a_on.equals(1) and b_on.equals(1)
            seen[new] = v.select(when, a_on, b_on), new if unchanged else value
        return seen[new]

    def _merge(self, sites: list[Effect]) -> Effect:
        enable, self.values.origin = self.values.zero, sites[0].origin
        for site in sites:
            enable = self.values.either(enable, site.enable)
        columns = zip(*([(s.enable, value) for value in s.values] for s in sites), strict=True)
        return replace(sites[0], enable=enable, values=tuple(map(self.values.choose, columns)))

    def _operand(self, operand: Any, bits: int) -> Any:
        if isinstance(operand, Instruction):
            return self.results[operand]
        if isinstance(operand, Address):
            return (Place(self.values.one, Address(operand.name), operand.offset),)
        if isinstance(operand, Argument):
            return (Place(self.values.one, operand),)
        if operand is None:
            return self.values.zero if bits else ()
        return self.values.constant(operand) if isinstance(operand, int) else operand

    def _execute(self, instruction: Instruction, block: Block, ways: dict[Block, Value]) -> Any:
        opcode, bits, widths = instruction.opcode, instruction.bits, instruction.operand_bits
        if -1 in (bits, *widths) and not any(hint in instruction.text for hint in _HINTS):
            floating = re.search(r"\b(float|double)\b", instruction.text)
            raise NotImplementedError("floating point" if floating else "a vector or struct value")
        if opcode == "alloca":
            return (Place(self.values.one, Address("")),)  # refused where it is used, with its line
        args = list(map(self._operand, instruction.operands, widths))
        v = self.values
        match opcode:
            case "br" | "switch" | "ret" | "unreachable":
                return self._branch(instruction, block, args)
            case "phi":
                cases = dict(zip(instruction.incoming, instruction.operands, strict=True))
                defined = {b: x for b, x in cases.items() if x is not None} or cases
                return self._choose([(ways[b], self._operand(x, bits)) for b, x in defined.items()])
            case "select":
                return self._choose([(args[0], args[1]), (v.negate(args[0]), args[2])])
            case "getelementptr":
                return tuple(self._address(instruction, place, args[1:]) for place in args[0])
            case "load" if bits:
                result = self.memory.load(self.registers, args[0], -(-bits // 8))
            case "store" if widths[0]:
                return self.memory.store(self.registers, args[1], -(-widths[0] // 8), args[0])
            case "icmp" if widths[0]:
                predicate = re.findall(r"icmp (?:samesign )?(\w+)", instruction.text)[0]
                return self.arithmetic.compare(predicate, args[0], args[1], widths[0])
            case "call":
                result = self._call(instruction, self.conditions.of[block], args[:-1])
            case _ if bits and all(widths):
                result = self._compute(opcode, instruction, args)
            case _:
                raise NotImplementedError("a pointer that is stored, compared or cast")
        return self.arithmetic.bounded(result, bits) if bits else None

    def _compute(self, name: str, instruction: Instruction, args: list[Value]) -> Value:
        result = self.arithmetic.compute(name, instruction.bits, instruction.operand_bits[0], *args)
        if result is None:
            raise NotImplementedError(_NAMES.get(name, f"the operation {name}"))
        return result

    def _choose(self, cases: list[tuple[Value, Any]]) -> Value | Pointer:
        if isinstance(cases[0][1], Value):
            return self.values.choose(cases)
        return tuple(
            replace(place, condition=self.values.both(when, place.condition))
            for when, pointer in cases
            for place in pointer
        )

    def _branch(self, instruction: Instruction, block: Block, args: list[Any]) -> None:
        v, branch = self.values, self.conditions.branch
        targets = [x for x in args if isinstance(x, Block)] or [self.flow.exit]
        untaken = v.one
        if instruction.opcode == "switch":
            labels = re.findall(r"i\d+ (-?\d+), label", instruction.text.partition("[")[2])
            for label, target in zip(labels, targets[1:], strict=True):
                bits = instruction.operand_bits[0]
                hit = self.arithmetic.compare("eq", args[0], v.constant(int(label)), bits)
                branch(block, target, v.both(untaken, hit))
                untaken = v.both(untaken, v.negate(hit))
        elif len(targets) == 2:  # LLVM lists the block for "false" first
            branch(block, targets[1], args[0])
            untaken = v.negate(args[0])
        branch(block, targets[0], untaken)

    def _address(self, instruction: Instruction, place: Place, indices: list[Value]) -> Place:
        steps = zip(
            self.module.strides(instruction), indices, instruction.operand_bits[1:], strict=True
        )
        for stride, index, bits in steps:
            if isinstance(stride, list):
                place = replace(place, offset=place.offset + stride[index.low])
            else:
                place = self.memory.advance(place, stride, self.arithmetic.read(index, bits, True))
        return place

    def _call(self, instruction: Instruction, when: Value, args: list[Any]) -> Any:
        callee = instruction.operands[-1]
        name = callee.name if isinstance(callee, Address) else ""
        if name.startswith(_HINTS):
            return None
        if name in _TRAPS:
            self.traps += [] if when.equals(0) else [(instruction, _TRAPS[name])]
            return None
        if name.startswith(("llvm.memset", "llvm.memcpy", "llvm.memmove")):
            return self._copy(*args[:3])
        if name.startswith("llvm.") and instruction.bits:
            return self._compute(re.sub(r"^llvm\.|\.i\d+", "", name), instruction, args)
        kind = name.removeprefix("pg_")
        if kind == "apart":
            return args[0]
        if kind == "setting":
            word = self.kernel.registers[args[0].low].word
            return self.values.source(kind, args[0].low, word.low, word.high)
        if kind == "counter":
            return self._access(Effect(kind, args[0].low, when, (args[1],), instruction))
        if not name.startswith("pg_") or kind not in (*_CLASHES, "read_data", "read_side"):
            raise NotImplementedError("a call that cannot be inlined")
        cases = []
        for place in args[0]:
            enable = self.values.both(when, place.condition)
            access = self._ram if kind.startswith("ram") else self._stream
            cases.append((place.condition, access(kind, place, enable, args[1:], instruction)))
        return self.values.choose(cases)

    def _ram(
        self, kind: str, place: Place, enable: Value, args: list[Value], at: Instruction
    ) -> Value:
        if place.base != STATE or place.index is not None:
            raise NotImplementedError("a RAM that is not one fixed member")
        ram = Ram(place.offset, *(arg.low for arg in args[:3]))
        self._access(Effect(kind, ram, enable, tuple(args[3:]), at))
        return self.values.source("ram", ram, 0, Word(ram.bits).high)

    def _stream(
        self, kind: str, place: Place, enable: Value, args: list[Value], at: Instruction
    ) -> Value:
        if not isinstance(place.base, Argument) or place.base == STATE:
            raise NotImplementedError("a stream that is not an argument of step()")
        position = place.base.position - 1
        if (position < len(self.kernel.inputs)) == (kind in ("write", "full")):
            raise NotImplementedError("reading an output or writing an input")
        v, stream = self.values, [*self.kernel.inputs, *self.kernel.outputs][position]
        if kind in ("read_data", "read_side"):
            op, word = ("read", stream.word) if kind == "read_data" else (kind, stream.side)
            whole = v.source(op, position, word.low, word.high)
            limbs = [v.shr(whole, low) for low in range(0, word.bits, _LIMB_BITS)]
            return limbs[args[0].low] if args[0].is_constant else v.index(limbs, args[0])
        if kind == "write":
            count = limb_count(stream)
            args = [self._joined(args[:count]), self._joined(args[count:])]
        self._access(Effect(kind, position, enable, tuple(args), at))
        word = stream.word if kind == "read" else Word(1)
        return v.source(kind, position, word.low, word.high)

    def _joined(self, limbs: list[Value]) -> Value:
        v = self.values
        joined = limbs[-1] if limbs else v.zero
        for limb in reversed(limbs[:-1]):
            joined = v.either(v.shl(joined, _LIMB_BITS), v.wrap(limb, Word(_LIMB_BITS)))
        return joined

    def _access(self, effect: Effect) -> None:
        for kind, what in _CLASHES.get(effect.kind, []):
            earlier = self.accesses.get((kind, effect.target), [])
            surveying = bool(self.memory.missing_cuts)
            if not surveying and not all(exclusive(e.enable, effect.enable) for e in earlier):
                raise NotImplementedError(f"{what} in one step")
        self.accesses.setdefault((effect.kind, effect.target), []).append(effect)

    def _copy(self, to: Pointer, source: Pointer | Value, size: Value) -> None:
        if not size.is_constant:
            raise NotImplementedError("a loop that does not unroll")
        v, memory = self.values, self.memory

        def moved(pointer: Pointer, start: int) -> Pointer:
            return tuple(replace(place, offset=place.offset + start) for place in pointer)

        def piece(start: int, length: int) -> Value:
            if isinstance(source, Value):  # a fill byte
                return v.mul(v.wrap(source, Word(8)), v.constant((256**length - 1) // 255))
            return memory.load(self.registers, moved(source, start), length)

        spans = memory.spans([to] if isinstance(source, Value) else [to, source], size.low)
        for start, length, value in [(start, n, piece(start, n)) for start, n in spans]:
            memory.store(self.registers, moved(to, start), length, value)

"""A scheduled step as the body of a Verilog module."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pulsegate.firmware.core import Core, Kernel, Stream, Word
from pulsegate.firmware.parts import block_rom_bits, ram_style

from .clearing import split_clears
from .effects import Effect, Ram, Step
from .fifos import Writer, beat_bits
from .llvm import Instruction
from .schedule import Schedule
from .values import ON_SLICE, Value

_DEEP_RAM_ROWS = 4096
_OPERATORS = {"add": "+", "sub": "-", "and": "&", "or": "|", "xor": "^"}


@dataclass
class KernelRtl:
    body: list[str]
    memories: dict[str, str]  # the text of each file that $readmemh loads


Place = Callable[[Instruction | None], str]  # its file and line


def write_kernel(
    core: Core, kernel: Kernel, step: Step, plan: Schedule, place: Place, joined: bool
) -> KernelRtl:
    return _Writer(core, kernel, step, plan, place, joined).write()


def writers_of(kernel: Kernel, step: Step, plan: Schedule) -> dict[Stream, Writer]:
    stage = {(effect.kind, effect.target): plan.stage[effect] for effect in step.effects}
    return {
        stream: Writer(stage["claim", at], stage["write", at], at in plan.guarded)
        for at, stream in enumerate(kernel.outputs, len(kernel.inputs))
        if ("write", at) in stage
    }


class _Writer:
    """templates/kernel.v.j2 says how the signals are named."""

    def __init__(
        self, core: Core, kernel: Kernel, step: Step, plan: Schedule, place: Place, joined: bool
    ) -> None:
        self.joined = joined
        self.part, self.block_rom_bits = core.target.part, block_rom_bits(core)
        self.place, self.members = place, _identifiers(step.names)
        self.kernel, self.module, self.step, self.plan = (
            kernel,
            f"{core.top}_{kernel.name}",
            step,
            plan,
        )
        self.streams = [*kernel.inputs, *kernel.outputs]
        self.effects = {(effect.kind, effect.target): effect for effect in step.effects}
        self.registers = {value.detail: value for value in plan.order if value.op == "state"}
        self.clears = {e: split_clears(step, plan, e) for e in step.effects if e.kind == "state"}
        self.width = self._needed_widths()
        self.last_use: dict[Value, int] = {}
        self.declarations: list[str] = []
        self.clocked: list[str] = []
        self.memories: dict[str, str] = {}

    def write(self) -> KernelRtl:
        values = [value for value in self.plan.order if self.width[value] and not value.is_constant]
        logic = [
            *(
                f"assign {self._name(v)} = {self._expression(v)};{self._cited(v.origin)}"
                for v in values
                if v.op not in ("state", "rom")
            ),
            *self._roms([value for value in values if value.op == "rom"]),
            *(line for effect in self.step.effects for line in self._effect(effect)),
            *self._handshake(),
        ]
        for value in values:
            kind, name = "reg" if value.op == "state" else "wire", self._name(value)
            self.declarations.append(f"{kind} [{self.width[value] - 1}:0] {name};")
            for stage in range(self.plan.stage[value] + 1, self.last_use.get(value, 0) + 1):
                earlier, name = name, f"{self._name(value)}_s{stage}"
                self.declarations.append(f"reg [{self.width[value] - 1}:0] {name};")
                self.clocked.append(f"{name} <= {earlier};")
        stages = range(1, max(self.plan.stage.values(), default=0) + 1)
        self.declarations += ["wire go0;", *(f"reg go{stage};" for stage in stages)]
        self.clocked += [f"go{stage} <= rst_n && go{stage - 1};" for stage in stages]
        clocked = ["always @(posedge clk) begin", *(f"  {line}" for line in self.clocked), "end"]
        return KernelRtl([*self.declarations, "", *logic, "", *clocked], self.memories)

    def _name(self, value: Value) -> str:
        return f"{self.members[value.detail]}_q" if value.op == "state" else f"v{value.serial}"

    def _cited(self, origin: Instruction | None) -> str:
        """A comment that no tool takes for a directive, whatever the file is called."""
        return f"  // at {place}" if (place := self.place(origin)) else ""

    def _needed_widths(self) -> dict[Value, int]:
        """How many low bits of each value anything looks at."""
        width: dict[Value, int] = defaultdict(int)
        before = None
        while before != (before := sum(width.values())):
            needs = [
                pair for effect in self.step.effects for pair in self._effect_needs(effect, width)
            ]
            for value, bits in needs:
                width[value] = max(width[value], min(bits, value.word.bits))
            for value in reversed(self.plan.order):
                for arg, bits in _argument_needs(value, width[value]) if width[value] else ():
                    width[arg] = max(width[arg], min(bits, arg.word.bits))
        return width

    def _effect_needs(self, effect: Effect, width: dict[Value, int]) -> list[tuple[Value, int]]:
        target = effect.target
        if isinstance(target, Ram):
            widths = [_address_bits(target.depth), target.bits]
        elif effect.kind == "state":
            value, clears = self.clears[effect]
            bits = width[self.registers[target]]
            return [(effect.enable, 1), (value, bits), *((when, 1) for when, _ in clears)]
        else:
            assert isinstance(target, int)
            owner = (
                self.kernel.registers[target] if effect.kind == "counter" else self.streams[target]
            )
            side = beat_bits(owner) - owner.word.bits if isinstance(owner, Stream) else 0
            widths = [owner.word.bits, side]
        enable = [] if effect.kind == "ram_read" else [(effect.enable, 1)]
        return [*enable, *zip(effect.values, widths, strict=False)]

    def _bits(self, value: Value, count: int, stage: int, low: int = 0) -> str:
        """`count` bits of a value from bit `low` up, extended by its sign, as seen in a stage."""
        if value.is_constant:
            return f"{count}'h{(value.low >> low) % (1 << count):x}"
        name, width = self._name(value), self.width[value]
        if stage > self.plan.stage[value]:
            name += f"_s{stage}"
            self.last_use[value] = max(stage, self.last_use.get(value, 0))
        held = max(0, min(count, width - low))
        text = name if held == width else f"{name}[{low + held - 1}:{low}]"
        if held == count:
            return text
        assert width == value.word.bits, "bits that were thought unneeded"
        spare = count - held
        above = f"{{{spare}{{{name}[{width - 1}]}}}}" if value.word.signed else f"{spare}'h0"
        return f"{{{above}, {text}}}" if held else above

    def _expression(self, value: Value) -> str:
        stage, width = self.plan.stage[value], self.width[value]
        if not value.args:
            return self._source(value, width)
        if value.op == "updated":
            return self._bits(self.registers[value.detail], width, stage - 1)
        args = [
            self._bits(arg, bits, stage, value.detail if value.op == "shr" else 0)
            if bits > 0
            else ""
            for arg, bits in zip(value.args, _argument_widths(value, width), strict=True)
        ]
        match value.op:
            case "mul":
                if value.detail is ON_SLICE and width > 1 and not value.args[1].mask & 1:
                    # Yosys would move a constant's low zeros behind the product, which cuts the
                    # chain. So the lowest is a signal, which is zero whenever a step is here.
                    zero = f"!go{stage}" if stage else "!rst_n"
                    args[1] = f"{{{self._bits(value.args[1], width - 1, stage, 1)}, {zero}}}"
                return f"$signed({args[0]}) * $signed({args[1]})"
            case "equal":
                return f"{args[0]} == {args[1]}"
            case "less":
                return f"$signed({args[0]}) < $signed({args[1]})"
            case "select":
                return f"{args[0]} ? {args[1]} : {args[2]}"
            case "shl":
                return f"{{{args[0]}, {value.detail}'h0}}" if args[0] else f"{width}'h0"
            case "shr" | "wrap":
                return args[0]
        return f"{args[0]} {_OPERATORS[value.op]} {args[1]}"

    def _source(self, value: Value, width: int) -> str:
        if value.op == "ram":
            return f"{self.members[value.detail.offset]}_ram_data[{width - 1}:0]"
        if value.op == "setting":
            return f"{self.kernel.registers[value.detail].name}_value[{width - 1}:0]"
        stream = self.streams[value.detail]
        if value.op in ("empty", "full"):
            return f"!{stream.name}_valid" if value.op == "empty" else f"{stream.name}_full"
        low = stream.word.bits if value.op == "read_side" else 0
        return f"{stream.name}_beat[{low + width - 1}:{low}]"

    def _roms(self, columns: list[Value]) -> Iterator[str]:
        """Tables that share an address are one wide memory."""
        groups = defaultdict(list)
        for column in columns:
            clocked = column in self.plan.clocked_roms
            groups[column.args[0], len(column.detail), self.plan.stage[column], clocked].append(
                column
            )
        for number, ((address, rows, stage, clocked), group) in enumerate(groups.items()):
            name, file = f"rom{number}", f"{self.module}_{number}.mem"
            words, bits = [0] * rows, 0
            for column in group:
                mask = (1 << self.width[column]) - 1
                words = [w | (x & mask) << bits for w, x in zip(words, column.detail, strict=True)]
                low, bits = bits, bits + self.width[column]
                cited = self._cited(column.origin)
                yield f"assign v{column.serial} = {name}_data[{bits - 1}:{low}];{cited}"
            self.memories[file] = "".join(f"{word:0{-(-bits // 4)}x}\n" for word in words)
            style = '(* rom_style = "block" *) ' * (clocked and rows * bits >= self.block_rom_bits)
            self.declarations += [
                f"{style}reg [{bits - 1}:0] {name} [0:{rows - 1}];",
                f"{'reg' if clocked else 'wire'} [{bits - 1}:0] {name}_data;",
            ]
            yield f'initial $readmemh("{file}", {name});'
            row = f"{name}[{self._bits(address, _address_bits(rows), stage - clocked)}]"
            if clocked:
                self.clocked.append(f"{name}_data <= {row};")
            else:
                yield f"assign {name}_data = {row};"

    def _effect(self, effect: Effect) -> Iterator[str]:
        stage, target = self.plan.stage[effect], effect.target
        needs = self._effect_needs(effect, self.width)
        if effect.kind == "state" and not needs[1][1]:
            return
        texts = [self._bits(value, bits, stage) for value, bits in needs if bits]
        if isinstance(target, Ram):
            self._ram(effect, target, texts)
            return
        assert isinstance(target, int)
        when, cited = f"go{stage} && {texts[0]}", self._cited(effect.origin)
        if effect.kind == "read" and self.joined:
            return
        if effect.kind == "read":
            yield f"assign {self.streams[target].name}_take = {when};{cited}"
        elif effect.kind == "claim":
            yield f"assign {self.streams[target].name}_claim = {when};"
        elif effect.kind == "write":
            yield f"assign {self.streams[target].name}_put = {when};{cited}"
            yield f"assign {self.streams[target].name}_beat = {{{', '.join(texts[:0:-1])}}};"
        else:
            is_state, bits = effect.kind == "state", needs[1][1]
            name = (
                self._name(self.registers[target])
                if is_state
                else f"{self.kernel.registers[target].name}_value"
            )
            if not is_state and effect.values[0].op == "state" and effect.enable.equals(1):
                when = "1'b1"  # a copy of a register keeps up with it while the kernel is stalled
            reset, resets = self.step.reset[target] % (1 << bits) if is_state else 0, "!rst_n"
            if is_state:
                for text, (_, holds) in zip(texts[2:], self.clears[effect][1], strict=True):
                    resets += f" || {when} && {'!' * (not holds)}{text}"
            self.clocked.append(
                f"if ({resets}) {name} <= {bits}'h{reset:x}; else if ({when}) {name} <= {texts[1]};"
                + cited
            )

    def _ram(self, effect: Effect, ram: Ram, texts: list[str]) -> None:
        name, stage = f"{self.members[ram.offset]}_ram", self.plan.stage[effect]
        cited = self._cited(effect.origin)
        banks, address = _banks(name, ram.depth), effect.values[0]
        at = {bank: self._bits(address, _address_bits(rows), stage) for bank, rows in banks.items()}
        upper = self._bits(address, 1, stage, _address_bits(ram.depth) - 1)
        if effect.kind == "ram_write":
            chosen = [f" && !{upper}", f" && {upper}"] if len(banks) > 1 else [""]
            for bank, choice in zip(banks, chosen, strict=True):
                when = f"go{stage} && {texts[0]}{choice}"
                self.clocked.append(f"if ({when}) {bank}[{at[bank]}] <= {texts[2]};{cited}")
            return
        collisions = "(* no_rw_check *) " * (ram in self.plan.collision_free)
        for bank, rows in banks.items():
            kind = ram_style(self.part, rows, ram.bits)
            style = f'(* ram_style = "{kind}" *) ' if kind else ""
            self.declarations += [
                f"{style}{collisions}reg [{ram.bits - 1}:0] {bank} [0:{max(rows, 2) - 1}];",
                f"reg [{ram.bits - 1}:0] {bank}_data;",
            ]
            self.clocked.append(f"{bank}_data <= {bank}[{at[bank]}];{cited}")
        if len(banks) > 1:
            data = f"{name}_upper ? {name}_high_data : {name}_low_data"
            self.declarations += [
                f"reg {name}_upper;",
                f"wire [{ram.bits - 1}:0] {name}_data = {data};",
            ]
            self.clocked.append(f"{name}_upper <= {upper};")

    def _handshake(self) -> Iterator[str]:
        """A step starts unless it would read an empty stream or might overfill one."""
        blocked = []
        for position, stream in enumerate(self.streams):
            reads = position < len(self.kernel.inputs)
            effect = self.effects.get(("read" if reads else "write", position))
            if effect is None:
                yield f"assign {stream.name}_{'take' if reads else 'put'} = 1'b0;"
                if not reads:
                    yield f"assign {stream.name}_claim = 1'b0;"
                    yield f"assign {stream.name}_beat = {beat_bits(stream)}'h0;"
            elif reads:
                if not self.joined:
                    blocked.append(f"({self._bits(effect.enable, 1, 0)} && !{stream.name}_valid)")
            elif position in self.plan.guarded:
                blocked.append(f"({self._bits(effect.enable, 1, 0)} && {stream.name}_full)")
            else:
                blocked.append(f"{stream.name}_full")
        stall = " || ".join(blocked) or "1'b0"
        if self.joined:  # the kernel before it waits in its place
            yield f"assign {self.streams[0].name}_take = !({stall});"
            stall = "1'b0"
        yield f"assign go0 = !({stall});"


def _identifiers(members: dict[int, str]) -> dict[int, str]:
    """A name for the member at each offset; `a.b` and `a_b` are told apart by their offsets."""
    paths = {at: re.sub(r"(\.store)?\.identity\b", "", path) for at, path in members.items()}
    names = {at: re.sub(r"\W", "_", path, flags=re.ASCII) or "state" for at, path in paths.items()}
    uses = Counter(names.values())
    return {at: name if uses[name] == 1 else f"{name}_at{at}" for at, name in names.items()}


def _banks(name: str, rows: int) -> dict[str, int]:
    """A deep RAM is a power of two and the rest. Whole, it would end in a wide multiplexer."""
    low = 1 << rows.bit_length() - 1
    if rows <= _DEEP_RAM_ROWS or rows == low:
        return {name: rows}
    return {f"{name}_low": low, f"{name}_high": rows - low}


def _address_bits(rows: int) -> int:
    return Word.holding(0, rows - 1).bits


def _argument_widths(value: Value, width: int) -> list[int]:
    """The width at which each argument enters the expression for `width` bits of a value."""
    match value.op:
        case "equal" | "less":
            a, b = value.args
            floor = -1 if value.op == "less" else 0  # which compares as signed
            return [Word.holding(min(a.low, b.low, floor), max(a.high, b.high)).bits] * 2
        case "select":
            return [1, width, width]
        case "shl":
            return [width - value.detail]
        case "rom":
            return [_address_bits(len(value.detail))]
    return [width] * len(value.args)


def _argument_needs(value: Value, width: int) -> list[tuple[Value, int]]:
    below = value.detail if value.op == "shr" else 0
    return [
        (a, below + bits)
        for a, bits in zip(value.args, _argument_widths(value, width), strict=True)
    ]

"""Seeded random kernels that use everything the open flow lowers."""

import random

import numpy as np

from pulsegate.designs.config import Target
from pulsegate.firmware.core import Core, Kernel, Stream, Word


def add_kernel(core, name, members, body, inputs=(Word(16),), output=Word(32), standard=()):  # noqa: B008
    """A kernel from C++ text, with input ports a and b and the output port out."""
    streams = [Stream(f"{name}_{port}", word) for port, word in zip("ab", inputs, strict=False)]
    streams.append(Stream(f"{name}_out", output))
    parameters = ", ".join(f"{s.cpp} {s.name.removeprefix(name + '_')}" for s in streams)
    includes = "".join(f"#include <{header}>\n" for header in standard)
    core.definitions[name] = (
        f'{includes}struct {name} {{\n{members}\nbool step({parameters}) {{\n#line 1 "{name}.hpp"\n'
        f"{body}\nreturn true;\n}}\n}};\n"
    )
    core.add(Kernel(name, name, "base.hpp", streams[:-1], streams[-1:]))


def add_joiner(core, branches, beats):
    """So many beats of one stream, then as many of the other, on the port `twice`."""
    word = branches[0].word
    config = core.config(
        "join_config",
        **dict.fromkeys(["a_t", "b_t", "joint_t", "out_t"], word),
        **dict.fromkeys(["A_SHIFT", "B_SHIFT", "SHIFT", "OFFSET", "LOW"], 0),
        **{"HIGH": 255, "A_BEATS": beats, "B_BEATS": beats},
    )
    twice = Stream("twice", word)
    core.add(Kernel("joiner", f"pg::concatenate<{config}>", "layers/merge.hpp", branches, [twice]))


class RandomKernel:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.members = {f"m{i}": self.word() for i in range(4)}
        self.names = ["x", "y", *self.members]
        self.locals = 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def word(self):
        return Word(
            self.pick(1, 2, 3, 5, 8, 11, 16, 17, 24, 31, 32, 33, 40), self.pick(False, True)
        )

    def leaf(self):
        if self.random.random() < 0.2:
            return f"ap_int<20>({self.pick(0, 1, -1, 3, 5, 255, 256, -128, 1000, 0x5555)})"
        return self.random.choice(self.names)

    def value(self, depth=2):
        """Every expression is cast, as `?:` and the width limit ask of real kernels too."""
        if depth == 0:
            return self.leaf()
        a, b, word = self.value(depth - 1), self.value(self.random.randrange(depth)), self.word()
        low = self.random.randrange(12)
        text = self.pick(
            *(f"{a} {op} {b}" for op in "++--*&|^"),
            f"{self.pick('-', '~')}{a}",
            f"{a} {self.pick('/', '%')} {self.pick(1, 2, 3, 7, 10, 64, 1000)}",
            f"ap_int<21>({a}) {self.pick('/', '%')} {self.pick(-1, -4, -5)}",
            f"{a} {self.pick('<<', '>>')} {self.random.randrange(20)}",
            f"{a} {self.pick('<<', '>>')} ap_uint<4>({b})",
            f"{self.condition(0)} ? {word.cpp}({a}) : {word.cpp}({b})",
            f"pg::saturate<{word.cpp}>({a} + {b})",
            f"pg::concat({a}, ap_uint<5>({b}))",
            f"ap_uint<24>({a}).range({low + self.random.randrange(12)}, {low})",
            f"array[ap_uint<2>({a})]",
            f"table(ap_uint<{self.pick(3, 7)}>({a}))",
            f"{a}.to_int() * 7 + ({b}.to_int() >> 3)",
        )
        return f"{word.cpp}({text})"

    def condition(self, depth=1):
        a, b = self.value(depth), self.value(0)
        simple = self.pick(f"{a} {self.pick('<', '<=', '>', '>=', '==', '!=')} {b}", f"{a}[0]")
        if depth and self.pick(0, 1):
            return f"({simple} {self.pick('&&', '||')} {self.condition(0)})"
        return f"bool({simple})"

    def statement(self, depth=2):
        member = self.random.choice(list(self.members))
        kind = self.random.randrange(7 if depth else 4)
        if kind == 0:
            high, low = (self.random.randrange(self.members[member].bits) for _ in range(2))
            return f"{member}{self.pick(f'({high}, {low})', f'[{low}]')} = {self.value()};"
        if kind == 1:
            return f"{member} {self.pick('=', '+=', '^=')} {self.value()};"
        if kind == 2:
            return f"array[ap_uint<2>({self.value(1)})] = {self.value(1)};"
        if kind == 3:
            return f"for (int i = 3; i > 0; --i) array[i] = array[i - 1]; array[0] = {self.leaf()};"
        first, second = self.statement(depth - 1), self.statement(depth - 1)
        if kind < 6:
            return f"if ({self.condition()}) {{ {first} }} else {{ {second} }}"
        cases = f"case 0: {first} break; case 1: case 5: {second} case 6: ++{member}; break;"
        return f"switch (ap_uint<3>({self.leaf()}).to_int()) {{ {cases} default: break; }}"

    def add_to(self, core, name):
        table = ",".join(str(self.random.randrange(-999, 999)) for _ in range(128))
        members = [f"{w.cpp} {m} = {self.random.randrange(2)};" for m, w in self.members.items()]
        members += [
            f"{self.word().cpp} array[4] = {{1, 0, 1, 0}};",
            "pg::forwarding_ram<ap_uint<12>, 8> tally;",
            "ap_uint<4> cleared = 0; ap_uint<3> turn = 0;",
            "static ap_int<11> table(unsigned i) {",
            f"static const short t[] = {{{table}}}; return t[i]; }}",
        ]
        words = [self.word(), self.word()]
        body = [
            "const bool both = turn < 3;",
            "if (a.empty() || (both && b.empty())) return false;",
            f"const {words[0].cpp} x = a.read(); {words[1].cpp} y = 1;",
            "if (both) y = b.read();",
            "turn += ap_uint<2>(x);",
            *(self.statement() for _ in range(4)),
            f"const ap_uint<3> bin = cleared < 8 ? cleared.to_int() : {self.leaf()}.to_int();",
            "const ap_uint<12> count = cleared < 8 ? ap_uint<12>(0) : tally.read(bin);",
            "if (cleared < 8 || x[0]) tally.write(bin, count + 1);",
            "if (cleared < 8) ++cleared;",
            f"if ({self.condition()}) out.write({self.value()} + count);",
            "else if (turn != 2) out.write(m0 + m1 + m2 + m3 + array[0] + array[3]);",
        ]
        add_kernel(core, name, "\n".join(members), "\n".join(body), words, Word(48, True))


def random_kernels(seeds, beats=300, clock_mhz=100):
    """A core of unconnected random kernels, and input for each that favours the extremes."""
    core = Core("fuzz", Target(clock_mhz=clock_mhz), item_samples=beats)
    for seed in seeds:
        RandomKernel(seed).add_to(core, f"kernel{seed}")
    rng = np.random.default_rng(seeds[0])
    inputs = {}
    for port in core.inputs:
        low, high = port.word.low, port.word.high
        codes = rng.integers(low, high + 1, beats) >> rng.integers(0, port.word.bits, beats)
        inputs[port.name] = np.where(
            rng.random(beats) < 0.15, rng.choice([low, high], beats), codes
        )
    for seed in seeds:  # b is read only on some turns, and must be used up
        turns = np.cumsum(np.append(0, inputs[f"kernel{seed}_a"][:-1] % 4)) % 8
        inputs[f"kernel{seed}_b"] = inputs[f"kernel{seed}_b"][: (turns < 3).sum()]
    return core, inputs

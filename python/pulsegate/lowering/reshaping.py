"""Rewrites arithmetic into shapes that pipeline well: adder trees, and DSP-sized products."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pulsegate.firmware.core import Word

from .accumulators import accumulate_on_slices
from .cascades import chain_products
from .effects import Effect, Step
from .values import ON_SLICE, Value, Values, reachable, signed_digits

_MOST_ADDERS_FOR_CONSTANT = 3
_LATTICE_PORTS = (18, 18)
_ACCUMULATOR_DEPTH = 1000  # a register joins a sum last, which keeps its own loop short


def reshape(step: Step, multiplier_bits: tuple[int, int]) -> None:
    step.effects = live_effects(step.effects)
    if multiplier_bits != _LATTICE_PORTS:  # Yosys uses the adders of AMD's slices only
        chain_products(step, multiplier_bits, _MOST_ADDERS_FOR_CONSTANT + 1)
    roots = [value for effect in step.effects for value in (effect.enable, *effect.values)]
    order = reachable(roots)
    uses = Counter([*roots, *(arg for value in order for arg in value.args)])
    v, new = step.values, dict[Value, Value]()
    depth: dict[Value, int] = {}
    terms: dict[Value, list[Value]] = {}
    for value in order:
        v.origin, args = value.origin, [new[arg] for arg in value.args]
        depth[value] = 1 + max((depth[arg] for arg in value.args), default=0)
        new[value] = v.like(value, args)
        if value.detail is ON_SLICE:
            continue
        if value.op == "mul":
            new[value] = _narrowed(v, _product(v, multiplier_bits, *args), value)
        elif value.op == "add":
            inner = [terms[a] if a in terms and uses[a] == 1 else [a] for a in value.args]
            terms[value] = inner[0] + inner[1]
            if len(terms[value]) > 2:
                ready = [
                    (depth[t] + _ACCUMULATOR_DEPTH * _is_register(t), new[t]) for t in terms[value]
                ]
                new[value] = _narrowed(v, _tree(v, ready), value)
    for effect in step.effects:
        effect.enable = new[effect.enable]
        effect.values = tuple(new[value] for value in effect.values)
    if multiplier_bits != _LATTICE_PORTS:
        accumulate_on_slices(step)
    writes = [effect for effect in step.effects if effect.kind == "write"]
    step.effects += [replace(effect, kind="claim", values=()) for effect in writes]


def live_effects(effects: Sequence[Effect]) -> list[Effect]:
    """Those that show outside the kernel, and the registers and RAMs that they depend on."""
    storage = {"state": "state", "ram_read": "ram", "ram_write": "ram"}
    read: set[tuple[str, object]] = set()
    while True:
        live = [e for e in effects if e.kind not in storage or (storage[e.kind], e.target) in read]
        values = reachable([value for effect in live for value in effect.inputs])
        found = {(value.op, value.detail) for value in values if value.op in ("state", "ram")}
        if found == read:
            return live
        read = found


def _is_register(value: Value) -> bool:
    return value.op == "state" or (value.op == "wrap" and _is_register(value.args[0]))


def _narrowed(v: Values, value: Value, original: Value) -> Value:
    return v.wrap(value, original.word)


def _tree(v: Values, terms: list[tuple[int, Value]]) -> Value:
    """A sum that adds first what is ready first."""
    heap = [
        (0 if term.is_constant else ready, term.serial, i, term)
        for i, (ready, term) in enumerate(terms)
    ]
    heapq.heapify(heap)
    while len(heap) > 1:
        (_, _, _, a), (ready, _, i, b) = heapq.heappop(heap), heapq.heappop(heap)
        total = v.add(a, b)
        heapq.heappush(heap, (ready + 1, total.serial, i, total))
    return heap[0][3]


def _product(v: Values, ports: tuple[int, int], a: Value, b: Value) -> Value:
    if b.is_constant and len(digits := signed_digits(b.low)) <= _MOST_ADDERS_FOR_CONSTANT + 1:
        total = v.zero
        for sign, place in sorted(digits, reverse=True):
            total = (v.add if sign > 0 else v.sub)(total, v.shl(a, place))
        return total
    for x, y in ((a, b), (b, a)) if ports != _LATTICE_PORTS else ():
        # Yosys gives a slice no input register for an operand with a fixed bit, as in 2 x + 1.
        if x.is_join and x.args[1].equals(1):
            return v.add(_product(v, ports, x.args[0], y), y)
    narrow, wide = sorted((a, b), key=lambda x: x.signed_bits)
    for x, y, port in ((wide, narrow, ports[1]), (narrow, wide, ports[0])):
        if x.signed_bits > port:
            low_bits = ports[0] - 1
            low, high = v.wrap(x, Word(low_bits)), v.shr(x, low_bits)
            upper, lower = _product(v, ports, y, high), _product(v, ports, y, low)
            if ports == _LATTICE_PORTS or upper.op != "mul":
                return v.add(v.shl(upper, low_bits), lower)
            # The upper part's slice adds what the lower part carries into it.
            carried = v.on_slice("add", v.on_slice("mul", *upper.args), v.shr(lower, low_bits))
            return v.bitwise("or", v.shl(carried, low_bits), v.wrap(lower, Word(low_bits)))
    return v.mul(a, b)

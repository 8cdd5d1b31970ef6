"""Feedback paths that Vitis HLS would find too long for the clock, by its own delay figures."""

from collections.abc import Iterator

import networkx as nx

from pulsegate.firmware.parts import part_family
from pulsegate.firmware.target import Target

from .effects import Effect, Item, Step
from .llvm import Module
from .schedule import Schedule
from .values import Value

# In ns, from public schedules: Vitis 2023.2's for an xc7z020-1, and 2025.1's for an xczu3eg-1.
_ARTIX_7 = {"fifo": 3.6, "block": 3.25, "carry": 1.94, "mux": 1.58, "gate": 0.97}
_ULTRASCALE_PLUS = {"fifo": 2.02, "block": 1.35, "carry": 1.01, "mux": 0.48, "gate": 0.33}
_USABLE_SHARE = 0.73  # of the period; Vitis keeps the rest for routing
_LUT_INPUTS = 6


def slow_loops(module: Module, step: Step, plan: Schedule, target: Target) -> Iterator[str]:
    """A sentence, with file and line, for the slowest path of each loop that is too slow."""
    if target.part.lower().startswith(("xc7z", "xc7a")):
        delays = _ARTIX_7
    elif part_family(target.part) == "xcup":
        delays = _ULTRASCALE_PLUS
    else:
        return
    allowed = _USABLE_SHARE * 1000 / target.clock_mhz
    # Unlike our FIFOs, Vitis's give their data only once the read has been decided.
    graph = plan.graph.copy()
    reads = {effect.target: effect for effect in step.effects if effect.kind == "read"}
    graph.add_edges_from((reads[v.detail], v) for v in plan.order if v.op in ("read", "read_side"))
    for loop in nx.strongly_connected_components(graph):
        updates = [e for e in step.effects if e.kind == "state" and e in loop]
        if not updates:
            continue
        paths = nx.DiGraph(graph.subgraph(loop))
        paths.remove_edges_from(list(paths.out_edges(updates)))
        arrival: dict[Item, tuple[float, str]] = {}  # and the kind of logic that it came through
        for item in nx.topological_sort(paths):
            kind = _kind(item)
            ways = (_through(delays, kind, *arrival[earlier]) for earlier in paths.pred[item])
            arrival[item] = max(ways, default=(0.0, "wire"))
        slowest = max(updates, key=lambda update: arrival[update][0])
        if (taken := arrival[slowest][0]) > allowed:
            assert isinstance(slowest.target, int)
            place, member = module.place(slowest.origin), step.names[slowest.target]
            yield (
                f"{place}: the feedback path into {member} takes about {taken:.1f} ns by Vitis's "
                f"delays, and Vitis allows {allowed:.1f} ns at {target.clock_mhz:g} MHz. Keep a "
                "part of it in a register"
            )


def _through(
    delays: dict[str, float], kind: str, arrived: float, earlier: str
) -> tuple[float, str]:
    """A run of gates shares a LUT, and a run of multiplexers is one wider multiplexer."""
    if kind == "wire" or (kind == earlier and kind in ("gate", "mux")):
        return arrived, earlier
    return arrived + delays[kind], kind


def _kind(item: Item) -> str:
    if isinstance(item, Effect):
        return "fifo" if item.kind == "read" else "wire"
    if not item.args or item.is_wiring:
        return "wire"
    if item.op in ("and", "or", "xor") or _input_bits(item) <= _LUT_INPUTS:
        return "gate"
    return {"select": "mux", "rom": "block"}.get(item.op, "carry")


def _input_bits(value: Value) -> int:
    return sum(arg.word.bits for arg in value.args if not arg.is_constant)

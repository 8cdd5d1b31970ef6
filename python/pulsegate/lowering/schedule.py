"""Cutting a step into pipeline stages, with a new step starting on every clock.

All reads are decided and made in stage 0. The later stages never stall: a step only starts when
its output FIFOs have room for everything in flight. A register is read and written in one stage,
so its feedback loop is never cut.
"""

from collections.abc import Callable
from dataclasses import dataclass

import networkx as nx

from .conditions import exclusive
from .effects import Effect, Ram, Step
from .values import Value, reachable

Item = Value | Effect
Refusal = Callable[[Effect, str], Exception]

_LOGIC_SHARE = 0.55  # of the clock period; the rest goes to flip-flops and long wires
_SMALL_ROM_ROWS = 64
_ONE_BLOCK_BITS = 18 * 1024  # a larger RAM spreads over the chip, and its wires take a whole clock
_MOST_RAM_ROUNDS = 8


@dataclass
class Schedule:
    order: list[Value]
    stage: dict[Item, int]  # where a value is ready, or an effect takes place
    clocked_roms: set[Value]  # their address is taken one stage earlier
    guarded: set[object]  # the outputs whose lack of room stops only a step that writes them
    collision_free: set[object]  # the RAMs whose data are not used when both ports meet on a word
    graph: nx.DiGraph


def _dependences(step: Step, order: list[Value]) -> nx.DiGraph:
    """An edge from each item to those that need it. A register closes a loop."""
    by_target = {(effect.kind, effect.target): effect for effect in step.effects}
    graph = nx.DiGraph()
    graph.add_nodes_from([*order, *step.effects])
    graph.add_edges_from((arg, value) for value in order for arg in value.args)
    graph.add_edges_from((value, effect) for effect in step.effects for value in effect.inputs)
    for value in order:
        if value.op in ("state", "ram"):
            graph.add_edge(by_target[value.op.replace("ram", "ram_read"), value.detail], value)
    return graph


def schedule(step: Step, clock_mhz: float, rare: set[int], refusal: Refusal) -> Schedule:
    """`rare` has the positions of the streams that need no FIFO if they can be guarded."""
    order = reachable([value for effect in step.effects for value in effect.inputs])
    by_target = {(effect.kind, effect.target): effect for effect in step.effects}
    graph = _dependences(step, order)
    guarded = {value.detail for value in order if value.op == "full"}
    first: set[Item] = set()
    for effect in step.effects:
        if effect.kind == "read" or (effect.kind == "claim" and effect.target in guarded):
            first |= {effect, *nx.ancestors(graph, effect)}
    condensed = nx.condensation(graph)
    groups = [condensed.nodes[n]["members"] for n in nx.topological_sort(condensed)]
    for effect in step.effects:
        if effect.kind == "ram_read" and effect in first:
            raise refusal(effect, "deciding a stream access by what a RAM holds")
        if (
            effect.kind == "ram_read"
            and len(condensed.nodes[condensed.graph["mapping"][effect]]["members"]) > 1
        ):
            raise refusal(effect, "an address that depends on the same RAM's data")

    rams = [
        (effect, by_target["ram_write", effect.target])
        for effect in step.effects
        if effect.kind == "ram_read" and ("ram_write", effect.target) in by_target
    ]
    earliest: dict[Item, int] = {}
    for _ in range(_MOST_RAM_ROUNDS + len(rams)):
        placer = _Placer(graph, _LOGIC_SHARE * 1000 / clock_mhz, first, earliest)
        for group in groups:
            placer.place(group)
        # A write must not overtake the read, nor lag it by more than the kernel forwards.
        late = None
        for read, write in rams:
            assert isinstance(read.target, Ram)
            lag = placer.stage[write] - placer.stage[read]
            least = min(1, read.target.forwarded)
            if not least <= lag <= read.target.forwarded:
                late = write
                if lag < least:
                    earliest[write] = placer.stage[read] + least
                earliest[read] = placer.stage[read] + max(0, lag - read.target.forwarded)
        if late is None:
            claims = [e for e in step.effects if e.kind == "claim" and e.target in rare]
            guarded |= {e.target for e in claims if placer.stage[e] == 0}
            # A write from a later stage is an earlier step's, which the kernel forwards by itself.
            apart: set[object] = {
                read.target
                for read, write in rams
                if placer.stage[write] > placer.stage[read] or exclusive(read.enable, write.enable)
            }
            return Schedule(order, placer.stage, placer.clocked_roms, guarded, apart, graph)
    assert late
    raise refusal(late, "a RAM write this long after its read (see pg::forwarding_ram)")


class _Placer:
    """Places each item as early as its inputs and the time left in their stage allow."""

    def __init__(
        self, graph: nx.DiGraph, budget: float, first: set[Item], earliest: dict[Item, int]
    ) -> None:
        self.graph, self.budget, self.first, self.earliest = graph, budget, first, earliest
        self.stage: dict[Item, int] = {}
        self.arrival: dict[Item, float] = {}  # nanoseconds into the stage
        self.clocked_roms: set[Value] = set()

    def place(self, group: set[Item]) -> None:
        """A group is one item, or a feedback loop, which must stay within one stage."""
        members = sorted(group, key=lambda x: x.serial if isinstance(x, Value) else float("inf"))
        outside = [p for item in members for p in self.graph.pred[item] if p not in group]
        stage = max(
            [0, *map(self.stage.__getitem__, outside), *(self.earliest.get(m, 0) for m in members)]
        )
        item, movable = members[0], members[0] not in self.first
        alone = len(members) == 1 and isinstance(item, Value)
        if self._settle(members, stage) > self.budget and movable:
            waits = any(self.stage[p] == stage and self.arrival[p] > 0 for p in outside)
            if waits and not (alone and self._delay(item) == 0):
                self._settle(members, stage := stage + 1)
        if isinstance(item, Value) and alone and movable:
            if item.op == "rom" and len(item.detail) > _SMALL_ROM_ROWS:
                self.clocked_roms.add(item)
            if item.op == "ram" or item in self.clocked_roms:
                # Block RAM is slow to answer, so its data go straight to a register.
                self.stage[item], self.arrival[item] = stage + 1, self.budget

    def _settle(self, members: list[Item], stage: int) -> float:
        for item in members:
            inputs = item.args if isinstance(item, Value) else item.inputs
            start = max((self.arrival[x] for x in inputs if self.stage[x] == stage), default=0.0)
            self.stage[item], self.arrival[item] = stage, start + self._delay(item)
        return max(self.arrival[item] for item in members)

    def _delay(self, item: Item) -> float:
        """Nanoseconds on a small, slow FPGA, with local routing."""
        if isinstance(item, Effect):
            if isinstance(ram := item.target, Ram):
                return self.budget if ram.depth * ram.bits > _ONE_BLOCK_BITS else 2.5
            return {"state": 1.5, "claim": 2.0, "write": 2.0}.get(item.kind, 0.0)
        if item.is_wiring or not item.args:
            return 0.0
        bits = min(64, max(value.word.bits for value in item.args))
        match item.op:
            case "mul":
                return self.budget
            case "add" | "sub" | "less":
                return 0.9 if bits <= 3 else 1.8 + 0.04 * bits
            case "equal":
                return 0.9 + 0.04 * bits
            case "rom":
                return 2.5
            case "select":
                return 0.8 if item.word.bits < 48 else 1.6  # the condition has far to go
        return 0.5

"""Cutting a step into pipeline stages, with a new step starting on every clock.

All reads are decided and made in stage 0. The later stages never stall: a step only starts when
its output FIFOs have room for everything in flight. A register is read and written in one stage,
so its feedback loop is never cut. Everything is placed as early as it can be, and then retimed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import networkx as nx

from .conditions import exclusive, is_gate
from .delays import Delays
from .effects import Effect, Item, Ram, Step, dependences
from .retiming import Gap, retimed
from .values import Value, reachable

Rams = dict[Ram, tuple[Effect, Effect]]  # the read and the write of each
Refusal = Callable[[Effect, str], Exception]

_LUT_ROWS = 64  # a deeper memory is block RAM
_FROM_STREAMS = ("read", "read_side", "empty", "full")
_MOST_RAM_ROUNDS = 8
_LEISURELY_STAGES = 32


@dataclass
class Schedule:
    order: list[Value]
    stage: dict[Item, int]  # where a value is ready, or an effect takes place
    clocked_roms: set[Value]  # their address is taken one stage earlier
    guarded: set[object]  # the outputs whose lack of room stops only a step that writes them
    collision_free: set[object]  # the RAMs whose data are not used when both ports meet on a word
    graph: nx.DiGraph


def schedule(step: Step, clock_mhz: float, rare: set[int], refusal: Refusal) -> Schedule:
    """`rare` has the positions of the streams that need no FIFO if they can be guarded."""
    order = reachable([value for effect in step.effects for value in effect.inputs])
    graph, delays = dependences(step, order), Delays(clock_mhz)
    guarded = {value.detail for value in order if value.op == "full"}
    first: set[Item] = set()
    for effect in step.effects:
        if effect.kind == "read" or (effect.kind == "claim" and effect.target in guarded):
            first |= {effect, *nx.ancestors(graph, effect)}
    condensed = nx.condensation(graph)
    groups = [condensed.nodes[n]["members"] for n in nx.topological_sort(condensed)]
    for read in (effect for effect in step.effects if effect.kind == "ram_read"):
        if read in first:
            raise refusal(read, "deciding a stream access by what a RAM holds")
        if len(condensed.nodes[condensed.graph["mapping"][read]]["members"]) > 1:
            raise refusal(read, "an address that depends on the same RAM's data")

    rams = _read_and_written(step)
    placer = _place_early(partial(_Placer, graph, delays, first), groups, rams, refusal)
    claims = [effect for effect in step.effects if effect.kind == "claim"]
    if hastened := {x for c in claims if c.target in rare for x in _hastened(c, placer.stage)}:
        first |= hastened
        placer = _place_early(partial(_Placer, graph, delays, first), groups, rams, refusal)
    late = {value for value in order if value.op in ("ram", "updated")} | placer.clocked_roms
    fixed = first | {value for value in order if value.op in _FROM_STREAMS}
    fixed |= {effect for effect in step.effects if effect.kind in ("claim", "write")}
    gaps = _gaps(order, graph, placer.clocked_roms, rams, placer.stage)
    stage = retimed([*order, *step.effects], placer.stage, fixed, gaps, late, delays)

    guarded |= {claim.target for claim in claims if claim.target in rare and stage[claim] == 0}
    # A write from a later stage is an earlier step's, which the kernel forwards by itself.
    collision_free: set[object] = {
        ram
        for ram, (read, write) in rams.items()
        if stage[write] > stage[read] or exclusive(read.enable, write.enable)
    }
    return Schedule(order, stage, placer.clocked_roms, guarded, collision_free, graph)


def _hastened(claim: Effect, stage: dict[Item, int]) -> list[Item]:
    """The claim and what it needs, if a few gates are all that keep it out of stage 0."""
    needed = reachable([claim.enable])
    late = [value for value in needed if stage[value]]
    near = stage[claim] == 1 and all(is_gate(value) or value.is_wiring for value in late)
    return [claim, *needed] if near else []


def _read_and_written(step: Step) -> Rams:
    writes = {effect.target: effect for effect in step.effects if effect.kind == "ram_write"}
    return {
        read.target: (read, writes[read.target])
        for read in step.effects
        if read.kind == "ram_read" and isinstance(read.target, Ram) and read.target in writes
    }


def _place_early(
    new_placer: Callable[[dict[Item, int]], "_Placer"],
    groups: list[set[Item]],
    rams: Rams,
    refusal: Refusal,
) -> "_Placer":
    """Again and again, until no RAM's write overtakes its read or lags it by too much."""
    earliest: dict[Item, int] = {}
    for _ in range(_MOST_RAM_ROUNDS + len(rams)):
        placer, late = new_placer(earliest), None
        for group in groups:
            placer.place(group)
        for ram, (read, write) in rams.items():
            lag = placer.stage[write] - placer.stage[read]
            if lag < ram.least_lag:
                late, earliest[write] = write, placer.stage[read] + ram.least_lag
            elif lag > ram.forwarded:
                late, earliest[read] = write, placer.stage[write] - ram.forwarded
        if late is None:
            return placer
    assert late
    raise refusal(late, "a RAM write this long after its read (see pg::forwarding_ram)")


def _gaps(
    order: list[Value], graph: nx.DiGraph, roms: set[Value], rams: Rams, stage: dict[Item, int]
) -> Iterator[Gap]:
    """What must hold between stages, beyond each value coming before its use."""
    for ram, (read, write) in rams.items():
        yield from ((read, write, ram.least_lag), (write, read, -ram.forwarded))
    # A step sees all of its settings as of one clock, and tables with one address are one memory.
    leaders: dict[object, Value] = {}
    for value in order:
        if _travels(value):
            yield from ((value, user, 2) for user in graph.succ[value])
        if value.op in ("state", "ram", "updated"):
            [partner] = graph.pred[value]
        elif value.op == "setting" or value in roms:
            partner = leaders.setdefault((value.args, stage[value]), value)
        else:
            continue
        apart = stage[value] - stage[partner]
        yield from ((partner, value, apart), (value, partner, -apart))


def _travels(item: Item) -> bool:
    """Whether these are data of a block RAM that can spare a stage for the wires to their user."""
    if not isinstance(item, Value) or item.op != "ram":
        return False
    ram = item.detail
    return bool(ram.forwarded >= _LEISURELY_STAGES and ram.depth > _LUT_ROWS)


class _Placer:
    """Places each item as early as its inputs and the time left in their stage allow."""

    def __init__(
        self, graph: nx.DiGraph, delays: Delays, first: set[Item], earliest: dict[Item, int]
    ) -> None:
        self.graph, self.delays, self.first, self.earliest = graph, delays, first, earliest
        self.stage: dict[Item, int] = {}
        self.arrival: dict[Item, float] = {}  # nanoseconds into the stage
        self.clocked_roms: set[Value] = set()

    def place(self, group: set[Item]) -> None:
        """A group is one item, or a feedback loop, which must stay within one stage."""
        members = sorted(group, key=lambda x: x.serial if isinstance(x, Value) else float("inf"))
        outside = [p for item in members for p in self.graph.pred[item] if p not in group]
        ready = [self.stage[p] + 2 * _travels(p) for p in outside]
        stage = max([0, *ready, *(self.earliest.get(m, 0) for m in members)])
        item, movable = members[0], members[0] not in self.first
        alone = len(members) == 1 and isinstance(item, Value)
        if self._settle(members, stage) > self.delays.budget and movable:
            waits = any(self.stage[p] == stage and self.arrival[p] > 0 for p in outside)
            if waits and not (alone and self.delays.of(item) == 0):
                self._settle(members, stage := stage + 1)
        if isinstance(item, Value) and alone and movable:
            if item.op == "rom" and len(item.detail) > _LUT_ROWS:
                self.clocked_roms.add(item)
            if item.op == "ram" or item in self.clocked_roms:
                # Block RAM is slow to answer, so its data go straight to a register.
                self.stage[item], self.arrival[item] = stage + 1, self.delays.budget
            elif item.op == "updated":
                self.stage[item], self.arrival[item] = stage + 1, 0.0

    def _settle(self, members: list[Item], stage: int) -> float:
        for item in members:
            start = max(
                (self.arrival[x] for x in item.inputs if self.stage[x] == stage), default=0.0
            )
            self.stage[item], self.arrival[item] = stage, start + self.delays.of(item)
        return max(self.arrival[item] for item in members)

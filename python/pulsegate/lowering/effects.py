"""What one step of a kernel does to its registers, streams and RAMs."""

from collections.abc import Hashable
from dataclasses import dataclass

import networkx as nx

from .llvm import Instruction
from .values import Value, Values


@dataclass(frozen=True)
class Ram:
    offset: int  # in the kernel's state, which names it
    depth: int
    bits: int
    forwarded: int  # the newest writes that a read may miss

    @property
    def least_lag(self) -> int:
        """The stages from its read to its write. With one, the ports need no bypass logic."""
        return min(1, self.forwarded)


@dataclass(eq=False)
class Effect:
    """kind       target                      values
    state      the register's byte offset  its next value
    read       the input's position        none
    write      the output's position       data, then TLAST with TKEEP and TSTRB
    claim      the output's position       none; it keeps a place in the FIFO for the write
    ram_read   a Ram                       the address
    ram_write  a Ram                       the address, then data
    counter    the register's position     its value
    """

    kind: str
    target: Hashable
    enable: Value
    values: tuple[Value, ...]
    origin: Instruction | None = None

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self.values if self.kind == "ram_read" else (self.enable, *self.values)


Item = Value | Effect  # what a schedule gives a stage


@dataclass(frozen=True)
class Table:
    """A constant array that is read with a run-time index."""

    name: str
    entry_bytes: int
    origin: Instruction | None


@dataclass
class Step:
    values: Values
    effects: list[Effect]
    reset: dict[int, int]  # of each register
    tables: list[Table]
    names: dict[int, str]  # of the member at each register's or RAM's offset


def dependences(step: Step, order: list[Value]) -> nx.DiGraph:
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


def feedback_graph(step: Step, order: list[Value]) -> nx.DiGraph:
    """As `dependences`, and a RAM closes a loop too."""
    graph = dependences(step, order)
    accesses = {(effect.kind, effect.target): effect for effect in step.effects}
    for (kind, ram), write in accesses.items():
        if kind == "ram_write" and ("ram_read", ram) in accesses:
            graph.add_edge(write, accesses["ram_read", ram])
    return graph

"""A loop-free function's branches as conditions: each block runs when its condition holds."""

import networkx as nx

from .llvm import Block, Module
from .values import Value, Values


class Flow:
    """The shape of the control flow, which is the same on every pass."""

    def __init__(self, module: Module, blocks: list[Block]) -> None:
        graph = nx.DiGraph()
        self.exit = Block()
        for block in blocks:
            last = block.instructions[-1]
            targets = [x for x in last.operands if isinstance(x, Block)] or [self.exit]
            graph.add_edges_from((block, target) for target in targets)
        if not nx.is_directed_acyclic_graph(graph):
            latch = nx.find_cycle(graph, blocks[0])[-1][0]
            raise module.refusal(latch.instructions[-1], "a loop that does not unroll")
        self.order: list[Block] = list(nx.topological_sort(graph))
        self.dominator: dict[Block, Block] = nx.immediate_dominators(graph, blocks[0])
        self.dominator.pop(blocks[0], None)
        # A kernel that can reach a trap is refused, so a trap is no way out.
        graph.remove_nodes_from(b for b in blocks if b.instructions[-1].opcode == "unreachable")
        self._follower = nx.immediate_dominators(graph.reverse(), self.exit)

    def always_follows_dominator(self, block: Block) -> bool:
        later = self.dominator[block]
        while later not in (block, self.exit):
            later = self._follower.get(later, self.exit)
        return later is block


class Conditions:
    def __init__(self, flow: Flow, values: Values) -> None:
        self.flow, self.values = flow, values
        self._edges: dict[Block, dict[Block, Value]] = {}
        self._given_dominator: dict[Block, Value] = {}
        self.of: dict[Block, Value] = {flow.order[0]: values.one}

    def branch(self, source: Block, target: Block, when: Value) -> None:
        edges = self._edges.setdefault(target, {})
        edges[source] = self.values.either(edges.get(source, self.values.zero), when)

    def enter(self, block: Block) -> dict[Block, Value]:
        """Note the block's condition, and return that of each way into it.

        Those are relative to the dominator, so that a join does not depend on earlier branches.
        """
        v = self.values
        if block not in self.flow.dominator:
            return {}
        dominator, ways, reached = self.flow.dominator[block], {}, v.zero
        for source, when in self._edges[block].items():
            above = source
            while above is not dominator:
                when = v.both(when, self._given_dominator[above])
                above = self.flow.dominator[above]
            ways[source], reached = when, v.either(reached, when)
        self._given_dominator[block] = (
            v.one if self.flow.always_follows_dominator(block) else reached
        )
        self.of[block] = v.both(self.of[dominator], self._given_dominator[block])
        return ways

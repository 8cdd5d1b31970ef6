"""Running sums of products as the accumulators of AMD's DSP slices.

C++ says `sum += a * b`, and at the end of a vector `result = sum; sum = 0`. A slice shows its sum
only behind its register. So the zero is chosen at the next addition, and `result` takes the
register a stage later.
"""

from collections import defaultdict
from collections.abc import Sequence

import networkx as nx

from .conditions import exclusive
from .effects import Effect, Item, Step, feedback_graph
from .values import Value, reachable

_SUM_BITS = 48


def accumulate_on_slices(step: Step) -> None:
    order = reachable([value for effect in step.effects for value in effect.inputs])
    if not any(value.op == "mul" for value in order):
        return
    users: dict[Value, list[Item]] = defaultdict(list)
    items: list[Item] = [*order, *step.effects]
    for item in items:
        for value in item.inputs:
            users[value].append(item)
    graph, v = feedback_graph(step, order), step.values
    loops = {item: len(loop) for loop in nx.strongly_connected_components(graph) for item in loop}
    deciding = [e.enable for e in step.effects if e.kind in ("read", "write")]
    urgent = {item for enable in deciding for item in nx.ancestors(graph, enable)}
    registers = {value.detail: value for value in order if value.op == "state"}
    restarts: dict[tuple[Value, Value], Value] = {}
    for update in [effect for effect in step.effects if effect.kind == "state"]:
        held, [choice] = registers[update.target], update.values
        path = _path(held, choice, users)
        if not path or held in urgent or step.reset[held.detail]:  # a slice resets to zero
            continue
        # The register, its sum, the choice and the update must be a loop of their own.
        takers = [user for user in users[path[-1]] if user is not choice]
        if loops[held] != len(path) + 3 or not _take_only_new_sums(step, takers, update):
            continue
        v.origin, when = choice.origin, choice.args[0]
        ends = when if choice.args[1].equals(0) else v.negate(when)
        if (update.enable, ends) not in restarts:
            restarts[update.enable, ends] = _flag(step, update, ends)
        start = v.select(restarts[update.enable, ends], v.zero, held)
        [product] = (term for term in path[0].args if term is not held)
        update.values = (v.wrap(v.like(path[0], [product, start]), held.word),)
        for taker in takers:
            assert isinstance(taker, Effect)
            taker.values = (v.updated(held, update.values[0]),)


def _path(held: Value, choice: Value, users: dict[Value, list[Item]]) -> list[Value]:
    """`held` plus a product and any wrap of that, if `choice` is between this and zero."""
    if choice.op != "select" or len(users[choice]) > 1 or held.signed_bits > _SUM_BITS:
        return []
    path = [arm for arm in choice.args[1:] if not arm.equals(0)]
    if len(path) != 1 or not path[0].fits(held.word):
        return []
    if path[0].op == "wrap" and len(users[path[0].args[0]]) == 1:
        path.insert(0, path[0].args[0])
    plain = path[0].op == "add" and sorted(term.op for term in path[0].args) == ["mul", "state"]
    whole = path[-1].word.bits == held.word.bits or len(path) == 1
    return path if plain and whole and users[held] == [path[0]] else []


def _take_only_new_sums(step: Step, takers: Sequence[Item], update: Effect) -> bool:
    idle = step.values.negate(update.enable)
    return all(
        isinstance(taker, Effect) and taker.kind == "state" and exclusive(taker.enable, idle)
        for taker in takers
    )


def _flag(step: Step, update: Effect, value: Value) -> Value:
    """A new register, which takes `value` whenever `update` takes place."""
    assert isinstance(update.target, int)
    offset = max([*step.reset, *step.names]) + 1
    step.reset[offset], step.names[offset] = 0, f"{step.names[update.target]}.restarts"
    step.effects.append(Effect("state", offset, update.enable, (value,), update.origin))
    return step.values.source("state", offset, 0, 1)

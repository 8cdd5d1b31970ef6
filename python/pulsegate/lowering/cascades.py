"""Sums of products as chains of AMD's DSP slices, whose own adders and registers cost no LUTs."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce

import networkx as nx

from .effects import Item, Step, feedback_graph
from .values import Value, Values, reachable, signed_digits

Term = tuple[int, Value]  # a power of two or its negative, and what that multiplies

_LEAST_PRODUCTS = 4  # a chain takes a stage for each, so fewer are better off as a tree
_MOST_PRODUCTS = 16  # of one chain: a column of the smallest part has 20 slices
_SUM_BITS = 48


def chain_products(step: Step, ports: tuple[int, int], most_digits: int) -> None:
    """A constant of up to `most_digits` takes a slice only among others that need one."""
    roots = [value for effect in step.effects for value in (effect.enable, *effect.values)]
    order = reachable(roots)
    if sum(value.op == "mul" for value in order) < _LEAST_PRODUCTS:
        return
    uses = Counter([*roots, *(arg for value in order for arg in value.args)])
    ranks, v = _ranks(step, order), step.values

    def terms(value: Value, scale: int, whole: bool = False) -> Iterator[Term]:
        if value.op not in ("add", "sub", "shl") or (uses[value] > 1 and not whole):
            yield scale, value
        elif value.op == "shl":
            yield from terms(value.args[0], scale << value.detail)
        else:
            yield from terms(value.args[0], scale)
            yield from terms(value.args[1], scale if value.op == "add" else -scale)

    def fits_a_slice(scale: int, value: Value) -> bool:
        if value.op != "mul" or uses[value] > 1 or not (scale == 1 or value.args[1].is_constant):
            return False
        narrow, wide = sorted(x.signed_bits for x in _factors(v, scale, *value.args))
        return value in ranks and narrow <= ports[0] and wide <= ports[1]

    inner = {x for value in order if value.op in ("add", "sub", "shl") for x in value.args}
    new: dict[Value, Value] = {}
    for value in order:
        v.origin = value.origin
        new[value] = v.like(value, [new[arg] for arg in value.args])
        ends_a_sum = value.op in ("add", "sub", "shl") and (uses[value] > 1 or value not in inner)
        if not ends_a_sum or value.signed_bits > _SUM_BITS:
            continue
        found = list(terms(value, 1, whole=True))
        shift = min(abs(scale) for scale, _ in found).bit_length() - 1
        found = [(scale >> shift, term) for scale, term in found]
        products = sorted((t for t in found if fits_a_slice(*t)), key=lambda t: ranks[t[1]])
        factors = [_factors(v, scale, *(new[x] for x in term.args)) for scale, term in products]
        dear = sum(not b.is_constant or len(signed_digits(b.low)) > most_digits for _, b in factors)
        if dear >= max(_LEAST_PRODUCTS, len(factors) / 2):
            rest = [(scale, new[term]) for scale, term in found if (scale, term) not in products]
            new[value] = v.wrap(v.shl(_chained(v, factors, rest), shift), value.word)
    for effect in step.effects:
        effect.enable = new[effect.enable]
        effect.values = tuple(new[value] for value in effect.values)


def _factors(v: Values, scale: int, a: Value, b: Value) -> tuple[Value, Value]:
    return a, v.constant(b.low * scale) if b.is_constant else b


def _chained(v: Values, factors: list[tuple[Value, Value]], rest: list[Term]) -> Value:
    total = v.zero
    for first in range(0, len(factors), _MOST_PRODUCTS):
        products = [v.on_slice("mul", *pair) for pair in factors[first:][:_MOST_PRODUCTS]]
        total = v.add(total, reduce(lambda a, b: v.on_slice("add", a, b), products))
    for scale, term in rest:
        total = (v.add if scale > 0 else v.sub)(total, v.shl(term, abs(scale).bit_length() - 1))
    return total


def _ranks(step: Step, order: list[Value]) -> dict[Item, int]:
    """How late each item is in the flow of data. Those in a feedback loop are left out."""
    condensed = nx.condensation(feedback_graph(step, order))
    return {
        item: rank
        for rank, groups in enumerate(nx.topological_generations(condensed))
        for group in groups
        for item in condensed.nodes[group]["members"]
        if len(condensed.nodes[group]["members"]) == 1
    }

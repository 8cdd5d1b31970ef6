import itertools
import operator
import random

import pytest

from pulsegate.lowering.conditions import drop_false_dependences
from pulsegate.lowering.effects import Effect, Step
from pulsegate.lowering.values import Values, reachable

GATES = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def evaluate(condition, bits):
    if not condition.args:
        return condition.low if condition.is_constant else bits[condition.detail]
    x = [evaluate(arg, bits) for arg in condition.args]
    return (x[1] if x[0] else x[2]) if condition.op == "select" else GATES[condition.op](*x)


@pytest.mark.parametrize("seed", range(50))
def test_a_condition_keeps_its_meaning_and_only_the_atoms_that_matter(seed):
    chance, v = random.Random(seed), Values()
    made = [v.source("state", index, 0, 1) for index in range(4)]
    for _ in range(12):
        a, b, c = chance.choices(made, k=3)
        made.append(chance.choice([v.both(a, b), v.either(a, b), v.negate(a), v.select(a, b, c)]))
    step = Step(
        v, [Effect("read", i, condition, ()) for i, condition in enumerate(made)], {}, [], {}
    )

    drop_false_dependences(step)

    cases = list(itertools.product((0, 1), repeat=4))
    for before, effect in zip(made, step.effects, strict=True):
        truth = {bits: evaluate(before, bits) for bits in cases}
        assert {bits: evaluate(effect.enable, bits) for bits in cases} == truth
        matter = {i for i in range(4) for x in cases if truth[x] != truth[(*x[:i], 0, *x[i + 1 :])]}
        assert {x.detail for x in reachable([effect.enable]) if x.op == "state"} == matter

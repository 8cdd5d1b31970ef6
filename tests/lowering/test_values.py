import operator

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pulsegate.firmware.core import Word
from pulsegate.lowering.arithmetic import Arithmetic
from pulsegate.lowering.values import Values, reachable

MEANING = {
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul, "equal": operator.eq},
    **{"and": operator.and_, "or": operator.or_, "xor": operator.xor, "less": operator.lt},
    **{"shl": operator.lshift, "shr": operator.rshift, "minimum": min, "maximum": max},
    "select": lambda when, a, b: a if when else b,
    "wrap": lambda a, word: (a - word.low) % (1 << word.bits) + word.low,
}
numbers = st.integers(-300, 300)
steps = st.tuples(st.sampled_from(sorted(MEANING)), *[st.integers(0, 99)] * 3)


@settings(
    max_examples=400, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
@given(
    st.lists(st.lists(numbers, min_size=3, max_size=3), min_size=3, max_size=4),
    st.lists(steps, max_size=25),
)
def test_simplifying_keeps_every_value_and_its_range_holds_it(triples, program):
    v = Values()
    pool = []
    for index, (low, number, high) in enumerate(map(sorted, triples)):
        pool += [
            (v.source(f"input{index}", number, low, high), number),
            (v.constant(low + index), low + index),
        ]
    for op, i, j, k in program:
        (a, x), (b, y) = pool[-1 - i % len(pool)], pool[j % len(pool)]
        if op in ("shl", "shr", "wrap"):
            detail = Word(1 + k % 9, j % 2 == 1) if op == "wrap" else k % 6
            pool.append((getattr(v, op)(a, detail), MEANING[op](x, detail)))
        elif op == "select":
            when, z = pool[k % len(pool)]
            pool.append((v.select(v.bit(when, 0), a, b), x if z & 1 else y))
        else:
            built = v.bitwise(op, a, b) if op in ("and", "or", "xor") else getattr(v, op)(a, b)
            pool.append((built, MEANING[op](x, y)))

    results = {}
    for value in reachable([value for value, _ in pool]):
        args = [results[arg] for arg in value.args]
        args += [value.detail] if value.op in ("shl", "shr", "wrap") else []
        results[value] = MEANING[value.op](*args) if value.args else value.detail
        assert value.low <= results[value] <= value.high
    assert [results[value] for value, _ in pool] == [number for _, number in pool]


@pytest.mark.parametrize(("low", "high"), [(0, 13), (-6, 13), (0, 4095), (-4096, 4095), (-999, -3)])
def test_division_by_a_constant_is_exact_for_every_value_in_the_range(low, high):
    xs = np.arange(low, high + 1)
    for divisor in [*range(-70, 0), *range(1, 70), 1000, 4095, 4096, 5000]:
        v = Values()
        arguments = v.source("input", 0, low, high), v.constant(divisor)
        both = [Arithmetic(v).compute(name, 32, 32, *arguments) for name in ("sdiv", "srem")]
        results = {}
        for value in reachable(both):
            args = [results[arg] for arg in value.args]
            args += [value.detail] if value.op in ("shl", "shr", "wrap") else []
            meaning = np.where if value.op == "select" else MEANING.get(value.op)
            leaf = xs if value.op == "input" else value.detail
            results[value] = meaning(*args) + 0 if value.args else leaf
        assert (results[both[0]] == np.trunc(xs / divisor)).all()
        assert (results[both[1]] == np.fmod(xs, divisor)).all()

"""Moving a schedule's operations to the stages where the fewest bits wait in registers.

Every constraint bounds the difference of two stages, so the linear program has a whole solution.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np
from scipy import optimize, sparse

from .delays import Delays
from .effects import Item
from .values import Value

Gap = tuple[Hashable, Hashable, int]  # the second's stage is at least so many after the first's

_EARLY = 1e-3  # breaks ties, in bits a stage


def retimed(
    items: Sequence[Item],
    earliest: Mapping[Item, int],
    fixed: Collection[Item],
    gaps: Iterable[Gap],
    answer_late: Collection[Item],
    delays: Delays,
) -> dict[Item, int]:
    """A schedule that is no longer than `earliest`, and has no slower stage.

    `items` has each after its inputs. Those in `fixed` stay where they are. Those in `answer_late`
    come from block RAM: they take their inputs a stage early, and are ready at their own's end.
    """
    gaps = [*gaps, *_timing_gaps(items, earliest, answer_late, delays)]
    cost: dict[Hashable, float] = dict.fromkeys(items, _EARLY)
    for item in items:
        early = int(item in answer_late)
        for value in (value for value in item.inputs if not value.is_constant):
            if (last_use := ("last use", value)) not in cost:
                cost[last_use] = _held_bits(value)
                cost[value] -= _held_bits(value)
            gaps += [(value, item, early), (item, last_use, -early)]

    column = {key: number for number, key in enumerate(cost)}
    columns = [column[key] for first, second, _ in gaps for key in (first, second)]
    entries = np.tile([1, -1], len(gaps)), (np.repeat(range(len(gaps)), 2), columns)
    last = max(earliest.values())
    bounds = [(earliest[item], earliest[item] if item in fixed else last) for item in items]
    solution = optimize.linprog(
        list(cost.values()),
        sparse.coo_array(entries, shape=(len(gaps), len(cost))),
        [-stages for *_, stages in gaps],
        bounds=bounds + [(0, last)] * (len(cost) - len(items)),
        method="highs-ds",
    )
    assert solution.success, "`earliest` is itself a solution"
    return {item: round(solution.x[column[item]]) for item in items}


def _timing_gaps(
    items: Sequence[Item], earliest: Mapping[Item, int], late: Collection[Item], delays: Delays
) -> Iterator[Gap]:
    """Each path that is too long for one stage keeps a register, if it has one now."""
    paths: dict[Item, dict[Item, float]] = {}  # to the item's end, from the start of each before it
    for item in items:
        own, early, longest = delays.of(item), int(item in late), dict[Item, float]()
        for value in item.inputs:
            for start, delay in paths[value].items():
                longest[start] = max(delay + own, longest.get(start, 0))
        for start, delay in list(longest.items()):
            if own and delay > delays.budget and earliest[start] < earliest[item] - early:
                del longest[start]
                yield start, item, 1 + early
        paths[item] = {item: delays.budget} if early else longest | ({item: own} if own else {})


def _held_bits(value: Value) -> int:
    return (value.mask % (1 << value.word.bits)).bit_count()

"""Reasoning about one-bit conditions, by their truth tables."""

from collections.abc import Sequence
from dataclasses import dataclass

from .effects import Step
from .values import Value, Values, reachable

_MOST_ATOMS = 20


@dataclass
class _Table:
    """Bit N of a column is the condition's value when atom K is bit K of N."""

    atoms: list[Value]  # the conditions that are not made of others
    gates: list[Value]  # those that are, arguments first
    columns: dict[Value, int]

    def depends(self, condition: Value, atom: Value) -> bool:
        column, where = self.columns[condition], self.columns[atom]
        return column & ~where != (column & where) >> (1 << self.atoms.index(atom))


def exclusive(a: Value, b: Value) -> bool:
    """Whether two conditions can never hold together."""
    table = _tabulate([a, b])
    return table is not None and not table.columns[a] & table.columns[b]


def drop_false_dependences(step: Step) -> None:
    """Free each condition of the atoms that cannot change it.

    The compiler's rearranged branches leave such as `a & b | a & !b`. The scheduler would take
    that for a use of `b`, and might find a feedback loop where there is none.
    """
    v, new = step.values, dict[Value, Value]()
    for value in reachable([x for effect in step.effects for x in (effect.enable, *effect.values)]):
        v.origin = value.origin
        new[value] = rebuilt = _rebuild(v, value, [new[arg] for arg in value.args])
        if is_gate(rebuilt) and (table := _tabulate([rebuilt])):
            fixed = {atom: v.zero for atom in table.atoms if not table.depends(rebuilt, atom)}
            for gate in table.gates:
                fixed[gate] = _rebuild(v, gate, [fixed.get(arg, arg) for arg in gate.args])
            new[value] = fixed[rebuilt]
    for effect in step.effects:
        effect.enable = new[effect.enable]
        effect.values = tuple(new[value] for value in effect.values)


def _rebuild(v: Values, value: Value, args: Sequence[Value]) -> Value:
    if all(a is b for a, b in zip(args, value.args, strict=True)):
        return value
    if value.op == "select":
        return v.select(args[0], args[1], args[2], value.detail)
    return v.bitwise(value.op, *args) if is_gate(value) else v.like(value, args)


def is_gate(value: Value) -> bool:
    logic = value.op in ("and", "or", "xor", "select", "constant")
    return logic and all(x.low >= 0 and x.high <= 1 for x in (value, *value.args))


def _tabulate(conditions: Sequence[Value]) -> _Table | None:
    """None if there are too many atoms."""
    found, waiting = set(), list(conditions)
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            waiting += value.args if is_gate(value) else ()
    terms = sorted(found, key=lambda value: value.serial)
    atoms = [value for value in terms if not is_gate(value)]
    if len(atoms) > _MOST_ATOMS:
        return None
    columns: dict[Value, int] = {}
    rows = 1
    for atom in atoms:  # each doubles the table
        columns = {known: bits | bits << rows for known, bits in columns.items()}
        columns[atom] = (1 << rows) - 1 << rows
        rows *= 2
    gates = [value for value in terms if is_gate(value)]
    for gate in gates:
        x = [columns[arg] for arg in gate.args]
        match gate.op:
            case "constant":
                columns[gate] = gate.low * ((1 << rows) - 1)
            case "select":
                columns[gate] = x[0] & x[1] | ~x[0] & x[2]
            case op:
                columns[gate] = {"and": x[0] & x[1], "or": x[0] | x[1], "xor": x[0] ^ x[1]}[op]
    return _Table(atoms, gates, columns)

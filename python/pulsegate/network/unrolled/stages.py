"""Each kind of stage on the values of one beat. The arithmetic is that of its own kernel."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..formats import Rounding
from ..graph import Stage
from ..lanes import multipliers
from .adders import on_slices, weighted_sums
from .circuit import Circuit, Wire
from .sliding import Sliding

_OF_EACH_VALUE = ("lookup", "interpolate", "staircase", "share")
_MERGES = ("add", "subtract", "multiply", "maximum", "minimum")


def most_slices(stage: Stage) -> int:
    """The most parts of an item that the stage treats alike, and each by itself."""
    c = stage.constants
    joint = c.get("A_BEATS", 0) + c.get("B_BEATS", 0)
    return stage.output.size // (c.get("OUTPUTS") or c.get("PLACES") or joint or 1)


def weight_matrix(stage: Stage) -> np.ndarray:
    """Of a `matvec` or a `dot`, terms by outputs."""
    weight = stage.tables["weight"]
    return weight if stage.kernel == "matvec" else weight.reshape(stage.constants["OUTPUTS"], -1).T


def unroll(
    circuit: Circuit, stage: Stage, config: str, inputs: Sequence[list[Wire]], slices: float
) -> list[Wire]:
    """`slices` are the DSP slices that its constant weights may take."""
    c, y, x = stage.constants, stage.output, inputs[0]
    rounded = partial(_rounded, circuit, stage, config)
    if stage.kernel in (*_OF_EACH_VALUE, *_MERGES):
        circuit.multipliers += multipliers(stage, len(x))
        calls = [", ".join(wire.cpp for wire in wires) for wires in zip(*inputs, strict=True)]
        function = f"pg::{stage.kernel}<{config}>::of"
        low, high = c.get("LOW", y.low), c.get("HIGH", y.high)
        return [circuit.wire(f"{function}({arguments})", low, high) for arguments in calls]
    match stage.kernel:
        case "gather" | "crop":
            return Sliding.of(stage).whole(x)
        case "requantize":
            return list(map(rounded, x))
        case "requantize_each":
            function = f"pg::requantize_each<{config}>::of"
            places = [at % c["PLACES"] for at in range(len(x))]
            lows, highs = (stage.tables[end] >> c["DROP"] for end in ("low", "high"))
            return [
                circuit.wire(f"{function}({wire.cpp}, {at})", int(lows[at]), int(highs[at]))
                for wire, at in zip(x, places, strict=True)
            ]
        case "concatenate":
            runs = zip(_runs(x, c["A_BEATS"]), _runs(inputs[1], c["B_BEATS"]), strict=True)
            return [
                rounded(wire.shifted(c[shift]))
                for pair in runs
                for run, shift in zip(pair, ("A_SHIFT", "B_SHIFT"), strict=True)
                for wire in run
            ]
        case "pool":
            return [rounded(_pooled(circuit, run, c["MAXIMUM"])) for run in _runs(x, c["TERMS"])]
    return list(map(rounded, _weighed(circuit, stage, x, slices)))


def _runs(values: list[Wire], length: int) -> list[list[Wire]]:
    return [values[start : start + length] for start in range(0, len(values), length)]


def _rounded(circuit: Circuit, stage: Stage, config: str, x: Wire) -> Wire:
    c = stage.constants
    rounding = Rounding(0, c["LOW"], c["HIGH"], -c["SHIFT"], c["OFFSET"])
    low, high = (rounding.of_code(end, 0) for end in (x.low, x.high))
    if (low, high, 0, 0) == (x.low, x.high, c["SHIFT"], c["OFFSET"]):
        return circuit.wire(x.cpp, low, high)
    return circuit.wire(f"pg::requantized<{config}>({x.cpp})", low, high)


def _pooled(circuit: Circuit, run: list[Wire], maximum: int) -> Wire:
    if len(run) == 1:
        return run[0]
    a, b = (_pooled(circuit, half, maximum) for half in _runs(run, -(-len(run) // 2)))
    if maximum:
        text = f"pg::extreme<true>::of({a.cpp}, {b.cpp})"
        return circuit.wire(text, max(a.low, b.low), max(a.high, b.high))
    return circuit.wire(f"{a.cpp} + {b.cpp}", a.low + b.low, a.high + b.high)


def _weighed(circuit: Circuit, stage: Stage, x: list[Wire], slices: float) -> list[Wire]:
    weights, runs = weight_matrix(stage), _runs(x, stage.constants["TERMS"])
    outputs, shift = weights.shape[1], stage.constants["SUM_SHIFT"]
    whole = stage.kernel == "matvec"
    vectors = len(runs) if whole else len(runs) // outputs
    multiplied = on_slices(weights, slices / vectors / multipliers(stage, 1))
    sums = []
    for number, run in enumerate(runs):
        columns = slice(None) if whole else [number % outputs]
        sums += weighted_sums(circuit, run, weights[:, columns], multiplied[:, columns])
    results = []
    for number, (total, sign) in enumerate(sums):
        bias, total = (
            Wire.constant(int(stage.tables["bias"][number % outputs])),
            total.shifted(shift),
        )
        low, high = sorted(bias.low + sign * end for end in (total.low, total.high))
        # No variable of its own, so that the bias and a quantizer's half step become one constant.
        text = f"({bias.cpp} {'+-'[sign < 0]} {total.cpp})"
        results.append(Wire(text, low, high) if low < high else Wire.constant(low))
    return results

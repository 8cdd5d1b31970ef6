"""How many multipliers each dense or convolution layer gets, at a value a beat."""

import math

from pulsegate.errors import PulsegateError

from .graph import Graph, Stage, word_of
from .weight_words import weights_in_a_word

Lanes = dict[str, int]  # by the name of a matvec stage's output

PIPELINE_CLOCKS = 14  # through a kernel and its FIFO
MOST_LANES = 512  # whose sums the open flow can still multiplex
_SLOWER = 1.25
_CPU_LANES = 64  # a few vector registers


def stage_clocks(stage: Stage, lanes: int = 1, width: int = 1, out_width: int = 1) -> int:
    """Clocks for one item, with so many values in a beat in and in a beat out."""
    if stage.kernel != "matvec":
        return stage.clocks
    terms, outputs = stage.tables["weight"].shape
    passes = stage.output.size // outputs * math.ceil(outputs / lanes)
    return passes * max(terms // width, lanes // out_width)


def fastest_clocks(network: Graph) -> int:
    """The pace of the slowest stage, however many lanes it is given."""
    return max(map(least_clocks, network.stages))


def affordable_clocks(network: Graph, slices: float) -> float:
    """The fastest pace for this many DSP slices, or for one lane a layer if that takes more."""

    def spent(clocks: float) -> int:
        lanes = choose_lanes(network, clocks)
        return sum(multipliers(s, lanes.get(s.output.name, 1)) for s in network.stages)

    clocks, enough = float(fastest_clocks(network)), max(slices, spent(math.inf))
    while spent(clocks) > enough:
        clocks *= _SLOWER
    return clocks


def multipliers(stage: Stage, lanes: int) -> int:
    """25 x 18 signed DSP slices."""
    if "weight" in stage.tables:
        factors = [stage.inputs[0].word, stage.weight_word]
    elif stage.kernel == "interpolate":
        factors = [stage.types["part_t"], word_of(stage.tables["slope"])]
    elif stage.kernel == "multiply":
        factors = [tensor.word for tensor in stage.inputs]
    else:
        return 0
    narrow, wide = sorted(word.bits - word.signed for word in factors)
    return lanes * max(1, math.ceil(narrow / 17)) * max(1, math.ceil(wide / 24))


def cpu_lanes(network: Graph) -> Lanes:
    return {
        s.output.name: max(_possible(s, range(1, min(s.output.shape[-1], _CPU_LANES) + 1)))
        for s in _matvecs(network)
    }


def choose_lanes(network: Graph, clocks: float, latency_clocks: float | None = None) -> Lanes:
    """The fewest lanes that keep the pace, and then the cheapest additions that meet a latency."""
    slowest = max(network.stages, key=least_clocks)
    lanes = {stage.output.name: fewest_lanes(stage, clocks) for stage in _matvecs(network)}
    while latency_clocks is not None and (reached := latency(network, lanes)) > latency_clocks:
        options = [
            ((reached - latency(network, lanes | {name: n})) / (n - lanes[name]), name, n)
            for stage in _matvecs(network)
            for n in _choices(stage)
            if n > lanes[name := stage.output.name] and stage_clocks(stage, n) <= clocks
        ]
        gain, name, count = max(options, default=(0, "", 0))
        if gain <= 0:
            raise PulsegateError(
                f"the network's latency cannot go below {reached:,.0f} clocks, and "
                f"{latency_clocks:,.0f} are allowed. Allow more, or shrink layer {slowest.layer}"
            )
        lanes[name] = count
    return lanes


def _matvecs(network: Graph) -> list[Stage]:
    return [stage for stage in network.stages if stage.kernel == "matvec"]


def _choices(stage: Stage) -> list[int]:
    """The least lanes for each number of passes."""
    if stage.kernel != "matvec":
        return [1]
    weights = stage.tables["weight"]
    outputs = weights.shape[1]
    most = min(MOST_LANES, math.ceil(weights.size / stage.folding.reuse_factor))
    possible = _possible(stage, range(min(most, outputs), 0, -1))
    return sorted({math.ceil(outputs / lanes): lanes for lanes in possible}.values())


def _possible(stage: Stage, lanes: range) -> list[int]:
    """Weights in RAM are read in whole words, or in equal parts of one."""
    if not stage.loadable:
        return list(lanes)
    each, outputs = weights_in_a_word(stage), stage.constants["OUTPUTS"]
    return [n for n in lanes if n == outputs or not n % each or not each % n]


def fewest_lanes(stage: Stage, clocks: float) -> int:
    clocks = least_clocks(stage) if stage.folding.fastest else clocks
    return next(lanes for lanes in _choices(stage) if stage_clocks(stage, lanes) <= clocks)


def least_clocks(stage: Stage) -> int:
    return min(stage_clocks(stage, n) for n in _choices(stage))


def latency(network: Graph, lanes: Lanes) -> float:
    """An estimate, from the clocks at which each tensor's first and last beat pass."""
    times = {tensor.name: (0.0, float(tensor.size)) for tensor in network.inputs}
    for stage in network.stages:
        first_in = max(times[tensor.name][0] for tensor in stage.inputs) + PIPELINE_CLOCKS
        last_in = max(times[tensor.name][1] for tensor in stage.inputs) + PIPELINE_CLOCKS
        count = lanes.get(stage.output.name, 1)
        busy = stage_clocks(stage, count)
        if stage.kernel == "matvec":
            terms, outputs = stage.tables["weight"].shape
            share = outputs / stage.output.size  # of the input, before anything comes out
            tail = (math.ceil(outputs / count) - 1) * max(terms, count) + count
        elif stage.kernel == "gather":
            share = min(1, stage.constants["NEED"] / stage.constants["ROWS"])
            tail = round(busy * share)
        else:
            share, tail = 0, 0
        first = first_in + share * (last_in - first_in)
        times[stage.output.name] = (first, max(last_in + tail, first_in + busy + count))
    return max(times[tensor.name][1] for tensor in network.outputs)

"""How each stage keeps the pace: a value a clock, with several in a beat, or written out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.firmware.wiring import MOST_STREAM_BITS

from . import lanes as serial
from .graph import Graph, Stage, Tensor
from .loops import loops_of
from .unrolled.adders import on_slices, signed_digits
from .unrolled.sliding import Sliding
from .unrolled.stages import most_slices, weight_matrix

_MOST_ADDERS = 100_000  # of one layer, before any are shared: over a million LUTs
_LEAST_NARROW_REUSE = 4  # below this, adders for narrow weights are smaller than accumulators


@dataclass(frozen=True)
class Fold:
    """The values in a beat of each input and of the output, and how the stage is built."""

    widths: tuple[int, ...]
    out_width: int = 1
    lanes: int = 1  # of a `matvec` kernel: the outputs that it sums at once
    unrolled: bool = False

    @property
    def is_serial(self) -> bool:
        return not self.unrolled and max(*self.widths, self.out_width) == 1


Plan = dict[str, Fold]  # by the name of a stage's output


def cpu_plan(network: Graph) -> Plan:
    """A value a beat, so that every layer can be tapped."""
    return _serial_plan(network, serial.cpu_lanes(network))


def choose_plan(
    network: Graph,
    clocks: float,
    port_beats: Mapping[str, int],
    slices: float,
    latency_clocks: float | None = None,
    *,
    paced: bool = True,
) -> Plan:
    """The smallest that takes an item in so many clocks, with `slices` DSP slices to spend.

    `port_beats` has the beats of an item on each input and output, by the tensor's name. Unless it
    is `paced`, a recurrent layer's stages each get those clocks, and its loop takes what it takes.
    """
    for stage in network.stages:
        beats = max(port_beats.get(tensor.name, 0) for tensor in (*stage.inputs, stage.output))
        if beats > clocks:
            raise _too_slow(stage, clocks, f"its port takes {beats:,} beats")
    budgets = {s.output.name: _budget(network, s, clocks) for s in network.stages}
    loops = loops_of(network)
    for stage in (stage for stage in network.stages if stage.output.name in loops):
        loop = loops[name := stage.output.name]
        if budgets[name] < loop.rows:
            raise _too_slow(stage, budgets[name], f"it has {loop.rows:,} time steps")
        budgets[name] = min(budgets[name], loop.stage_clocks(clocks) if paced else clocks)
    plain = not network.parallel and not loops
    if plain and all(serial.least_clocks(stage) <= clocks for stage in network.stages):
        return _serial_plan(network, serial.choose_lanes(network, clocks, latency_clocks))
    written_out: set[str] = set()
    while True:
        plan = _plan(network, budgets, port_beats, written_out)
        folded = {s.output.name: s for s in network.stages if not plan[s.output.name].unrolled}
        spent = {name: multipliers(stage, plan[name]) for name, stage in folded.items()}
        wide = [name for name in folded if not plan[name].is_serial and spent[name]]
        if sum(spent.values()) <= slices or not wide:
            break
        written_out.add(max(wide, key=spent.__getitem__))
    if latency_clocks is not None and (reached := latency(network, plan)) > latency_clocks:
        raise PulsegateError(
            f"the network's latency is about {reached:,.0f} clocks at this pace, and "
            f"{latency_clocks:,.0f} are allowed. Allow more, or give it fewer clocks an item"
        )
    return plan


def multipliers(stage: Stage, fold: Fold) -> int:
    """The DSP slices of a stage that is not written out."""
    return serial.multipliers(stage, fold.lanes * fold.widths[0])


def latency(network: Graph, plan: Plan) -> float:
    """An estimate. With wide beats, it takes each stage to wait for the whole of an item."""
    if all(fold.is_serial for fold in plan.values()) and not loops_of(network):
        return serial.latency(network, {name: fold.lanes for name, fold in plan.items()})
    done = dict.fromkeys((tensor.name for tensor in network.inputs), 0.0)
    loops = loops_of(network)
    for stage in network.stages:
        fold = plan[stage.output.name]
        own = stage.output.size // fold.out_width + serial.PIPELINE_CLOCKS / 2
        if not fold.unrolled:
            own += serial.stage_clocks(stage, fold.lanes, fold.widths[0], fold.out_width)
        if loop := loops.get(stage.output.name):  # passed through once for each time step
            own += (loop.rows / loop.channels - 1) * serial.PIPELINE_CLOCKS / 2
        done[stage.output.name] = own + max(done.get(tensor.name, 0) for tensor in stage.inputs)
    return max(done[tensor.name] for tensor in network.outputs)


def reuse_clocks(stage: Stage) -> int:
    """The interval that hls4ml's `io_parallel` gives a dense or convolution layer."""
    if stage.kernel != "matvec":
        return 1
    return math.ceil(most_slices(stage) / stage.folding.places) * stage.folding.reuse_factor


def _budget(network: Graph, stage: Stage, clocks: float) -> float:
    if network.parallel and stage.kernel == "matvec" and stage.folding.fastest:
        return min(clocks, reuse_clocks(stage))
    return clocks


def _serial_plan(network: Graph, lanes: serial.Lanes) -> Plan:
    return {
        s.output.name: _taps(s, 1)
        if s.kernel == "taps"
        else Fold((1,) * len(s.inputs), lanes=lanes.get(s.output.name, 1))
        for s in network.stages
    }


def _plan(
    network: Graph, budgets: Mapping[str, float], ports: Mapping[str, int], written_out: set[str]
) -> Plan:
    plan: Plan = {}
    loops = loops_of(network)
    for stage in network.stages:
        name, x, clocks = stage.output.name, stage.inputs[0], budgets[stage.output.name]
        before = plan.get(x.name) or Fold((), x.size // ports.get(x.name, x.size))
        if stage.kernel == "taps":
            plan[name] = _taps(stage, _row_part(x, clocks, before.out_width))
        elif stage.kernel == "carry":
            width = _row_part(stage.output, clocks, 0)
            plan[name] = Fold((_row_part(x, clocks, before.out_width), width), width)
        else:
            fold = None if name in written_out else _folded(stage, clocks, before)
            rows = loops[name].rows if name in loops else 1
            plan[name] = fold or _unrolled(stage, clocks, x.size // before.out_width, rows)
        _check(stage, plan[name], clocks)
    for stage in network.stages:  # so that a state waits in one FIFO, just as it was made
        if stage.kernel == "carry":
            width, name = plan[stage.inputs[1].name].out_width, stage.output.name
            plan[name] = Fold((plan[name].widths[0], width), width)
    return plan


def _row_part(x: Tensor, clocks: float, preferred: int) -> int:
    """The values of a beat that holds a row or an equal part of one, and keeps the pace."""
    widths = [n for n in _divisors(x.shape[-1]) if x.size // n <= clocks] or [x.shape[-1]]
    return preferred if preferred in widths else widths[0]


def _taps(stage: Stage, width: int) -> Fold:
    taps = stage.constants["TAPS"] * stage.constants["COPIES"]
    return Fold((width,), width * taps, unrolled=True)


def _folded(stage: Stage, clocks: float, before: Fold) -> Fold | None:
    """As a kernel of hls/layers, if that keeps the pace and is the smaller."""
    if serial.least_clocks(stage) <= clocks:
        joins = before.unrolled and before.out_width == 1 and not stage.loadable
        each_value = most_slices(stage) == stage.inputs[0].size == stage.output.size
        if joins and each_value and stage.kernel != "gather":
            return None
        return Fold((1,) * len(stage.inputs), lanes=serial.fewest_lanes(stage, clocks))
    if stage.kernel != "matvec" or stage.loadable:
        return None
    weights, reuse = stage.tables["weight"], clocks / most_slices(stage)
    if reuse < (2 if on_slices(weights, math.inf).mean() > 1 / 2 else _LEAST_NARROW_REUSE):
        return None
    terms, outputs = weights.shape
    options = [
        (lanes * width, out_width, width, lanes)
        for width in _divisors(terms)
        for out_width in _divisors(outputs)
        for lanes in range(out_width, min(outputs, serial.MOST_LANES) + 1, out_width)
        if serial.stage_clocks(stage, lanes, width, out_width) <= clocks
    ]
    if not options:
        return None
    _, out_width, width, lanes = min(options)
    return Fold((width,), out_width, lanes)


def _unrolled(stage: Stage, clocks: float, arriving: int, rows: int) -> Fold:
    """An item of its first input is made in `arriving` beats. No beat may span two of `rows`."""
    x, y = stage.inputs[0], stage.output
    if stage.kernel in ("gather", "crop"):
        window = Sliding.of(stage)
        if window.can_slide and window.rows <= clocks:
            return Fold((window.row,), y.size // window.out_rows, unrolled=True)
        return Fold((x.size,), y.size, unrolled=True)
    choices = [n for n in _divisors(most_slices(stage)) if n <= max(clocks, rows) and not n % rows]
    cheap = "weight" not in stage.tables or choices[-1] < 2 * arriving
    beats = arriving if cheap and arriving in choices else choices[-1]
    return Fold(tuple(t.size // beats for t in stage.inputs), y.size // beats, unrolled=True)


def _check(stage: Stage, fold: Fold, clocks: float) -> None:
    if fold.is_serial:
        return
    ends = zip((*stage.inputs, stage.output), (*fold.widths, fold.out_width), strict=True)
    bits, cause = max(tensor.word.bits * width for tensor, width in ends), ""
    if stage.loadable:
        cause = "with its weights in RAM (BramFactor) it takes a value a clock"
    elif stage.folding.reuse_factor > 1 and clocks < reuse_clocks(stage):
        cause = f"its ReuseFactor gives it {reuse_clocks(stage):,}"
    elif bits > MOST_STREAM_BITS:
        cause = f"that needs beats of {bits:,} bits, of at most {MOST_STREAM_BITS:,}"
    elif fold.unrolled and "weight" in stage.tables:
        copies = fold.out_width // stage.constants["OUTPUTS"]
        if (adders := copies * np.sum(signed_digits(weight_matrix(stage)))) > _MOST_ADDERS:
            cause = f"that needs {adders:,} adders, of at most {_MOST_ADDERS:,}"
    if cause:
        raise _too_slow(stage, clocks, cause)


def _too_slow(stage: Stage, clocks: float, cause: str) -> PulsegateError:
    return PulsegateError(
        f"layer {stage.layer} cannot keep up: {int(clocks):,} clocks an item are available, and "
        f"{cause}. Lower target.sample_rate_hz, raise target.clock_mhz, change IOType or "
        "ReuseFactor, or give the layer fewer inputs or a smaller kernel"
    )


def _divisors(number: int) -> list[int]:
    small = [n for n in range(1, math.isqrt(number) + 1) if not number % n]
    return sorted({*small, *(number // n for n in small)})

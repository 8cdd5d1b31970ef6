"""A planned network as a core's kernels, with the forks and changes of width between them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pulsegate.firmware.core import Core, Kernel, Stream
from pulsegate.firmware.loading import WeightLoader
from pulsegate.firmware.plumbing import fork

from .graph import Graph, Stage, Tensor
from .kernels import stage_kernel, stage_members, waiting_beats
from .plan import Plan, multipliers
from .unrolled.circuit import Circuit, Wire
from .unrolled.sliding import Sliding, Taps
from .unrolled.stages import unroll


@dataclass
class _Group:
    """The stages of one kernel. Those that are written out and step together share one."""

    stages: list[Stage]
    reads: list[tuple[Tensor, int]] = field(default_factory=list)  # and the values in a beat


@dataclass
class Assembly:
    core: Core
    network: Graph
    plan: Plan
    clocks: float
    slices: float  # the DSP slices that the network may take
    prefix: str = ""
    loader: WeightLoader | None = None

    def connect(self, inputs: Sequence[Stream], widths: Sequence[int]) -> list[Stream]:
        """`widths` are the values in a beat of each input, and then of each output."""
        groups = self._groups()
        outputs = list(zip(self.network.outputs, widths[len(inputs) :], strict=True))
        self._wanted: dict[str, list[int]] = defaultdict(list)
        for tensor, width in [*(read for group in groups for read in group.reads), *outputs]:
            self._wanted[tensor.name].append(width)
        self._copies: dict[tuple[str, int], Iterator[Stream]] = {}
        folds = [(stage, self.plan[stage.output.name]) for stage in self.network.stages]
        self.slices -= sum(multipliers(stage, fold) for stage, fold in folds if not fold.unrolled)

        for tensor, stream, width in zip(self.network.inputs, inputs, widths, strict=False):
            self._offer(tensor, stream, width)
        carries = []
        for group in groups:
            y, fold = group.stages[0].output, self.plan[group.stages[0].output.name]
            if fold.unrolled:
                self._add_circuit(group)
                continue
            output = self._stream(y, fold.out_width)
            if group.stages[0].kernel == "carry":  # one of its inputs is still to be made
                carries.append((group, output))
            else:
                self._add_stage(group, output)
            self._offer(y, output, fold.out_width)
        for carry in carries:
            self._add_stage(*carry)
        return [self._take(*output) for output in outputs]

    def _groups(self) -> list[_Group]:
        groups: list[_Group] = []
        for stage in self.network.stages:
            fold = self.plan[stage.output.name]
            reads = list(zip(stage.inputs, fold.widths, strict=True))
            if not (groups and self._joins(groups[-1], stage)):
                groups.append(_Group([]))
            group = groups[-1]
            if fold.unrolled:
                known = {s.output.name for s in group.stages} | {t.name for t, _ in group.reads}
                reads = list({t.name: (t, n) for t, n in reads if t.name not in known}.values())
            group.reads += reads
            group.stages.append(stage)
        return groups

    def _joins(self, group: _Group, stage: Stage) -> bool:
        last, x = group.stages[-1].output, stage.inputs[0]
        before, fold = self.plan[last.name], self.plan[stage.output.name]
        if self.core.emulation or not (before.unrolled and fold.unrolled):
            return False
        if last.size // before.out_width != x.size // fold.widths[0] or self._skips(stage):
            return False
        made = {s.output.name for s in group.stages}
        return not self._skips(group.stages[0]) or all(t.name in made for t in stage.inputs)

    def _skips(self, stage: Stage) -> bool:
        """Whether it is a window that gives nothing for some beats, or gives it later."""
        window = self._sliding(stage)
        return window is not None and not window.keeps_step

    def _sliding(self, stage: Stage) -> Sliding | Taps | None:
        if stage.kernel == "taps":
            return Taps(stage)
        by_rows = self.plan[stage.output.name].widths[0] < stage.inputs[0].size
        return Sliding.of(stage) if stage.kernel in ("gather", "crop") and by_rows else None

    def _add_stage(self, group: _Group, output: Stream) -> None:
        [stage] = group.stages
        fold = self.plan[stage.output.name]
        sources = [self._take(*read) for read in group.reads]
        x = stage.inputs[0].name
        if not any(s.kernel == "gather" and s.output.name == x for s in self.network.stages):
            sources[0].depth = max(sources[0].depth, waiting_beats(stage, fold, self.clocks))
        if stage.kernel == "carry":
            waiting = stage.constants["FIRST"] * stage.output.shape[-1] // fold.out_width
            sources[1].depth += waiting
            sources[1].kept_beats = 0 if stage.constants["STEPS"] else waiting
        self.core.add(stage_kernel(self.core, stage, fold, sources, output, self.loader))

    def _add_circuit(self, group: _Group) -> None:
        name = self.prefix + group.stages[-1].output.name
        circuit, values = Circuit(f"{name}_circuit"), dict[str, list[Wire]]()
        if (window := self._sliding(group.stages[0])) and not window.keeps_step:
            window.begin(circuit)
        for tensor, width in group.reads:
            values[tensor.name] = circuit.read(self._take(tensor, width), tensor, width)
        for stage in group.stages:
            inputs, y = [values[tensor.name] for tensor in stage.inputs], stage.output
            if window := self._sliding(stage):
                values[y.name] = window.slide(circuit, inputs[0])
            else:
                config = circuit.config(f"{self.prefix}{y.name}_config", stage_members(stage))
                slices = self.slices - circuit.multipliers
                values[y.name] = unroll(circuit, stage, config, inputs, slices)
        results = [stage.output for stage in group.stages if self._wanted[stage.output.name]]
        for tensor in results:
            circuit.write(
                self._stream(tensor, len(values[tensor.name])), tensor, values[tensor.name]
            )
        if isinstance(first := self._sliding(group.stages[0]), Taps) and not first.keeps_step:
            for stream in circuit.outputs:  # a time step's beats come in a burst
                stream.depth = max(stream.depth, first.step_beats(group.reads[0][1]))
        self.slices -= circuit.multipliers
        self.core.definitions[circuit.name] = circuit.cpp()
        kernel = Kernel(
            *(f"{name}_unrolled", circuit.name, "layers/unrolled.hpp"),
            *(circuit.inputs, circuit.outputs),
            multipliers=circuit.multipliers,
            memory_bits=circuit.memory_bits,
            fork=len(results) > 1,
        )
        self.core.add(kernel)
        for tensor, stream in zip(results, circuit.outputs, strict=True):
            self._offer(tensor, stream, len(values[tensor.name]))

    def _stream(self, tensor: Tensor, width: int) -> Stream:
        name = self.prefix + tensor.name + f"_x{width}" * (width > 1)
        return Stream(name, tensor.beat(width), item_beats=tensor.size // width)

    def _take(self, tensor: Tensor, width: int) -> Stream:
        return next(self._copies[tensor.name, width])

    def _offer(self, tensor: Tensor, stream: Stream, width: int) -> None:
        """Make a stream for each of the tensor's readers."""
        stream.item_beats, wanted = tensor.size // width, self._wanted[tensor.name]
        others = sorted({*wanted} - {width})
        branches = fork(self.core, stream, len(others) + wanted.count(width))
        self._copies[tensor.name, width] = iter(branches[len(others) :])
        for branch, other in zip(branches, others, strict=False):
            steps, name = [width, math.lcm(width, other), other], f"{stream.name}_to{other}"
            for kind, before, after in zip(("pack", "unpack"), steps, steps[1:], strict=False):
                if before != after:
                    regrouped = self._stream(tensor, after)
                    regrouped.name = name if after == other else f"{name}_joined"
                    cpp_type = f"pg::{kind}<{branch.word.cpp}, {regrouped.word.cpp} >"
                    ends = [branch], [regrouped]
                    self.core.add(Kernel(f"{name}_{kind}", cpp_type, "layers/beats.hpp", *ends))
                    branch = regrouped
            self._copies[tensor.name, other] = iter(fork(self.core, branch, wanted.count(other)))

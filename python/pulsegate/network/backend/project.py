"""`write`, `compile`, `predict`, `trace` and `build`, with hls4ml's arguments and results."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.target import Target
from pulsegate.flows.build import build_ip
from pulsegate.flows.hls_project import write_hls_project
from pulsegate.flows.stimulus import Stimulus

from ..checking import check_reading
from ..conversion import convert
from ..inputs import input_arrays, input_codes, random_values, wrongly_clipped
from ..standalone import bare_core, network_core, port_beats

# The steps that hls4ml's `build` can turn on. Ours always takes them all.
_STEPS = {"reset", "csim", "synth", "cosim", "validation", "export", "vsynth", "fifo_opt"}
_BENCH_ITEMS = 4
_log = logging.getLogger(__name__)


class Project:
    def __init__(self, graph: Any) -> None:
        self._graph, config = graph, graph.config.config
        self._folder = Path(config["OutputDir"])
        self._target = Target(
            part=config["Part"],
            clock_mhz=1000 / config["ClockPeriod"],
            sample_rate_hz=config.get("SampleRateHz"),
        )
        self.network = convert(graph.layer_graph, None, self._target.part)
        self._samples = random_values(self.network.inputs, _BENCH_ITEMS)
        if file := config.get("InputData"):
            stored = np.loadtxt(file, ndmin=2) if Path(file).suffix == ".dat" else np.load(file)
            self._samples = input_arrays(self.network, stored, file)
            self.network = convert(graph.layer_graph, self._samples, self._target.part)
        if graph.original:
            check_reading(graph.original, graph.layer_graph, self.network.inputs, self._samples)

    def write(self) -> None:
        """The network alone, as a Vitis and Vivado HLS project."""
        core = self._core()
        size_fifos(core)
        shutil.rmtree(self._folder / "tb_data", ignore_errors=True)  # of an earlier `write`
        write_hls_project(core, self._stimulus(core), self._folder)

    def compile(self) -> None:
        _ = self._emulator

    def predict(self, x: Any) -> Any:
        return self._outputs(self._streams(x, taps=False))

    def trace(self, x: Any) -> tuple[Any, dict[str, np.ndarray]]:
        """The outputs, and the values of the layers with `Trace` set, or of all if none has it.

        A sum that is rounded in its own kernel has no stream. It is computed from its inputs'.
        """
        streams, nodes = self._streams(x, taps=True), list(self._graph.get_layers())
        names = [n.name for n in [n for n in nodes if n.get_attr("trace")] or nodes]
        layers = {name: self._graph.layer_names[name] for name in names}
        tensors = self.network.layer_outputs
        known = {name: tensor.values(streams[tensor.name]) for name, tensor in tensors.items()}
        inputs = self.network.input_values(self._codes(x))
        values = self._graph.layer_graph.evaluate(inputs, known) | known
        return self._outputs(streams), {name: values[layer] for name, layer in layers.items()}

    def build(
        self, flow: str | None = None, timing: bool = False, **steps: Any
    ) -> Mapping[str, Any]:
        if unknown := steps.keys() - _STEPS:
            raise PulsegateError(f"build does not take {', '.join(sorted(unknown))}")
        core = self._core()
        stimulus = self._stimulus(core)
        return build_ip(core, self._folder / "ip", stimulus=stimulus, flow=flow, timing=timing)

    @cached_property
    def _emulator(self) -> Emulator:
        return Emulator(bare_core(self.network))

    def _core(self) -> Core:
        return network_core(self.network, self._graph.config.get_project_name(), self._target)

    def _stimulus(self, core: Core) -> Stimulus:
        items = [np.resize(a[:_BENCH_ITEMS], (_BENCH_ITEMS, *a.shape[1:])) for a in self._samples]
        beats = port_beats(core, input_codes(self.network, items))
        return Stimulus(beats, core.item_samples)

    def _codes(self, x: Any) -> Sequence[np.ndarray]:
        return input_codes(self.network, input_arrays(self.network, x, "x"), narrow=True)

    def _streams(self, x: Any, taps: bool) -> Mapping[str, np.ndarray]:
        if clipped := wrongly_clipped(self.network, input_arrays(self.network, x, "x")):
            _log.warning("%s, so it saturates: give it a wider Precision", clipped)
        pairs = zip(self.network.inputs, self._codes(x), strict=True)
        wanted = taps or [tensor.name for tensor in self.network.outputs]
        return self._emulator.run({t.name: codes for t, codes in pairs}, taps=wanted).streams

    def _outputs(self, streams: Mapping[str, np.ndarray]) -> Any:
        """As hls4ml gives them: a row for each item, and no axis or list for just one."""
        rows = [t.values(streams[t.name]).reshape(-1, t.size) for t in self.network.outputs]
        rows = [row[0] if len(row) == 1 else row for row in rows]
        return rows[0] if len(rows) == 1 else rows

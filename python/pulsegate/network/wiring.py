"""Putting a network's stages into a core as kernels, streams and forks."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Kernel, Stream, Word
from pulsegate.firmware.parts import part_resources
from pulsegate.firmware.plumbing import fork

from .graph import Graph, Stage, Tensor, word_of
from .lanes import affordable_clocks, choose_lanes, cpu_lanes, multipliers, stage_clocks

_HEADERS = dict.fromkeys(
    ["add", "subtract", "multiply", "maximum", "minimum", "concatenate"], "merge"
)


class Network(Graph):
    """A model in integers, which `load_network` makes.

    Attributes
    ----------
    inputs, outputs : list of Tensor
        Each has a `shape`, the `word` of its stream, and a `fraction`: a code stands for
        code / 2**fraction. Its `codes` and `values` convert between the two.
    """

    def attach(
        self,
        core: Core,
        inputs: Sequence[Stream],
        clocks: float | None = None,
        latency_clocks: float | None = None,
        *,
        prefix: str = "",
    ) -> list[Stream]:
        """Add the network's kernels to a core.

        Parameters
        ----------
        core : Core
            The core to add them to.
        inputs : list of Stream
            One for each input, with that input's `word`. A beat is one code, channels innermost.
        clocks : float, optional
            The most clocks for an item. By default, those that the core's sample rate leaves;
            with no sample rate, the fewest for half of the DSP slices that are still free.
        latency_clocks : float, optional
            The most clocks from an item's first beat in to its last beat out.
        prefix : str, optional
            Put before the name of every stream and kernel, to keep two networks apart.

        Returns
        -------
        list of Stream
            One for each output.

        Examples
        --------
        >>> network = pulsegate.load_network("model.keras")
        >>> filtered = pulsegate.Stream("filtered", network.inputs[0].word)
        >>> [scores] = network.attach(core, [filtered])
        """
        self._check_streams(inputs)
        clocks = self._default_clocks(core) if clocks is None else clocks
        lanes = cpu_lanes(self) if core.emulation else choose_lanes(self, clocks, latency_clocks)
        readers = Counter(t.name for stage in self.stages for t in stage.inputs)
        readers.update(t.name for t in self.outputs)
        gathered = {stage.output.name for stage in self.stages if stage.kernel == "gather"}
        copies: dict[str, Iterator[Stream]] = {}

        def offer(tensor: Tensor, stream: Stream) -> None:
            stream.item_beats = tensor.size
            copies[tensor.name] = iter(fork(core, stream, readers[tensor.name]))

        for tensor, stream in zip(self.inputs, inputs, strict=True):
            offer(tensor, stream)
        for stage in self.stages:
            output = Stream(prefix + stage.output.name, stage.output.word)
            sources = [next(copies[tensor.name]) for tensor in stage.inputs]
            count = lanes.get(stage.output.name, 1)
            if stage.inputs[0].name not in gathered:
                sources[0].depth = max(sources[0].depth, _waiting_beats(stage, count, clocks))
            core.add(_kernel(core, stage, sources, output, count))
            offer(stage.output, output)
        return [next(copies[tensor.name]) for tensor in self.outputs]

    def _check_streams(self, inputs: Sequence[Stream]) -> None:
        if len(inputs) != len(self.inputs):
            raise PulsegateError(f"the network has {len(self.inputs)} inputs, not {len(inputs)}")
        for index, (tensor, stream) in enumerate(zip(self.inputs, inputs, strict=True)):
            if stream.word != tensor.word:
                raise PulsegateError(
                    f"{stream.name} carries {stream.word.cpp}, and the network takes the codes of "
                    f"{tensor.format}: give the stream network.inputs[{index}].word"
                )

    def _default_clocks(self, core: Core) -> float:
        if core.target.sample_rate_hz:
            samples = core.item_samples if core.item_samples > 1 else self.inputs[0].size
            return samples * core.target.clocks_per_sample
        slices = part_resources(core.target.part).get("dsp", math.inf)
        return affordable_clocks(self, (slices - sum(k.multipliers for k in core.kernels)) / 2)


def _waiting_beats(stage: Stage, lanes: int, clocks: float) -> int:
    """What arrives while a stage is not reading. A gather in front of it would wait instead."""
    busy = stage_clocks(stage, lanes) / max(clocks, 1)
    if stage.kernel == "matvec":  # it reads only in its first pass
        terms, outputs = stage.tables["weight"].shape
        return math.ceil(terms * min(1, 2 * busy)) if lanes < outputs else 0
    if stage.kernel == "gather" and busy > 1 / 2:  # between items, its ring holds their padding
        keys = stage.constants
        return min(keys["ABOVE"] + keys["BELOW"], keys["ROWS"]) * keys["ROW"]
    return 0


def _kernel(core: Core, stage: Stage, inputs: list[Stream], output: Stream, lanes: int) -> Kernel:
    names = ["in_t"] if len(inputs) == 1 else ["a_t", "b_t"]
    types = {name: stream.word for name, stream in zip(names, inputs, strict=True)}
    tables, constants = stage.tables, stage.constants
    if stage.kernel == "matvec":
        tables, constants = _folded(tables, lanes), constants | {"LANES": lanes}
    rom_bits = sum(table.size * word_of(table).bits for table in tables.values())
    members: dict[str, int | Word | np.ndarray] = {
        **types,
        "out_t": output.word,
        **stage.types,
        **constants,
        **tables,
    }
    return Kernel(
        f"{output.name}_{stage.kernel}",
        f"pg::{stage.kernel}<{core.config(f'{output.name}_config', **members)}>",
        f"layers/{_HEADERS.get(stage.kernel, stage.kernel)}.hpp",
        inputs,
        [output],
        multipliers=multipliers(stage, lanes),
        memory_bits=rom_bits + constants.get("DEPTH", 0) * output.word.bits,
    )


def _folded(tables: dict[str, np.ndarray], lanes: int) -> dict[str, np.ndarray]:
    """Weights in the order that matvec reads them: by pass, then term, then lane."""
    spare = -len(tables["bias"]) % lanes
    weight = np.pad(tables["weight"], ((0, 0), (0, spare)))
    by_pass = weight.reshape(len(weight), -1, lanes).swapaxes(0, 1)
    return {"weight": by_pass.reshape(-1, lanes), "bias": np.pad(tables["bias"], (0, spare))}

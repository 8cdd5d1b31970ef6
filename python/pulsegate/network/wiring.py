"""Putting a network's stages into a core as kernels, streams and forks."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from pulsegate.cache import digest
from pulsegate.errors import PulsegateError
from pulsegate.firmware.configs import Member
from pulsegate.firmware.core import Core, Kernel, Stream, Word
from pulsegate.firmware.loading import WEIGHTS_FILE, WeightLoader, load_file, sealed
from pulsegate.firmware.parts import part_resources
from pulsegate.firmware.plumbing import fork

from .graph import Graph, Stage, Tensor, word_of
from .lanes import affordable_clocks, choose_lanes, cpu_lanes, latency, multipliers, stage_clocks
from .weight_words import weight_rows, weight_words, weights_in_a_word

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
        channels: Stream | None = None,
        banks: int = 1,
        loader: WeightLoader | None = None,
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
        channels : Stream, optional
            If the weights are in RAM: a beat for each item, with the number of its bank.
        banks : int, default 1
            How many sets of weights the core holds, at most 1,023.
        loader : WeightLoader, optional
            One that other kernels share, and that the caller connects.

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
        if (channels is None) != (banks == 1) or (channels and not self.loads_weights):
            raise PulsegateError(
                "channels and banks go together, and need BramFactor in hls_config"
            )
        if self.loads_weights and loader is None:
            # Even the last layer's jobs must not hold up the first's.
            in_flight = math.ceil(latency(self, lanes) / max(clocks, 1))
            loader = WeightLoader(core, banks, prefix, in_flight)
            if channels is None:
                counted, channels = loader.count_items(inputs[0], self.inputs[0].size)
                inputs = [counted, *inputs[1:]]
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
            core.add(_kernel(core, stage, sources, output, count, loader))
            offer(stage.output, output)
        if loader and channels:
            loader.connect(channels, _identity(self), boot=self.load())
            core.host_files[f"{prefix}{WEIGHTS_FILE}"] = load_file(self.load())
        return [next(copies[tensor.name]) for tensor in self.outputs]

    @property
    def loads_weights(self) -> bool:
        return any(stage.loadable for stage in self.stages)

    def load(self) -> np.ndarray:
        """Its weights, as the driver's `load_weights` takes them. It needs `BramFactor`."""
        if not self.loads_weights:
            raise PulsegateError("its weights are in ROM: set BramFactor in hls_config")
        return sealed(weight_words(self), _identity(self))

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


def _identity(network: Graph) -> int:
    """Of all but the weights in RAM, so that a core refuses those of another model."""
    parts: list[str | bytes] = []
    for stage in network.stages:
        parts += [repr((stage.kernel, stage.inputs, stage.output, stage.constants, stage.loadable))]
        parts += [] if stage.loadable else [table.tobytes() for table in stage.tables.values()]
    return int(digest(parts)[:8], 16)


def _kernel(
    core: Core,
    stage: Stage,
    inputs: list[Stream],
    output: Stream,
    lanes: int,
    loader: WeightLoader | None,
) -> Kernel:
    names = ["in_t"] if len(inputs) == 1 else ["a_t", "b_t"]
    members: dict[str, Member] = {n: stream.word for n, stream in zip(names, inputs, strict=True)}
    members |= {"out_t": output.word, **stage.types, **stage.constants}
    tables, config = stage.tables, f"{output.name}_config"
    arguments, memory_bits = config, stage.constants.get("DEPTH", 0) * output.word.bits
    if "weight" in tables:
        rows, width = weight_rows(stage).shape
        members |= {"ROWS": rows, "WIDTH": width, "LANES": lanes}
        tables = _folded(weight_rows(stage), tables["bias"], lanes)
    if (ram := stage.loadable) and loader:
        outputs, each, tables = stage.constants["OUTPUTS"], weights_in_a_word(stage), {}
        members |= {"weight_t": ram.weight, "bias_t": ram.bias or Word(1), "PER_WORD": each}
        members |= {"BIASES": outputs * bool(ram.bias), "BANKS": loader.banks}
        members["VECTORS"] = stage.output.size // outputs
        words = rows * -(-width // each) + outputs * bool(ram.bias)
        inputs = [*inputs, *loader.holder(output.name, words)]
        arguments += f", pg::weight_ram<{config}> "
        memory_bits += loader.banks * words * each * ram.weight.bits
    core.config(config, **members, **tables)
    return Kernel(
        f"{output.name}_{stage.kernel}",
        f"pg::{stage.kernel}<{arguments}>",
        f"layers/{_HEADERS.get(stage.kernel, stage.kernel)}.hpp",
        inputs,
        [output],
        multipliers=multipliers(stage, lanes),
        memory_bits=memory_bits + sum(t.size * word_of(t).bits for t in tables.values()),
    )


def _folded(weight: np.ndarray, bias: np.ndarray, lanes: int) -> dict[str, np.ndarray]:
    """Weights in the order that a kernel reads them: by pass, then row, then lane."""
    spare = -weight.shape[1] % lanes
    by_pass = np.pad(weight, ((0, 0), (0, spare))).reshape(len(weight), -1, lanes).swapaxes(0, 1)
    return {"weight": by_pass.reshape(-1, lanes), "bias": np.pad(bias, (0, spare))}

"""Putting a network's stages into a core as kernels, streams and forks."""

import math
from collections.abc import Sequence

import numpy as np

from pulsegate.cache import digest
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Stream
from pulsegate.firmware.loading import WEIGHTS_FILE, WeightLoader, load_file, sealed
from pulsegate.firmware.parts import part_resources

from .assembly import Assembly
from .graph import Graph
from .lanes import affordable_clocks
from .plan import choose_plan, cpu_plan, latency, reuse_clocks
from .weight_words import weight_words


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
        slices: float | None = None,
        wide: bool = False,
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
            with no sample rate, the fewest for its DSP slices, or those that `io_parallel` gives.
        latency_clocks : float, optional
            The most clocks from an item's first beat in to its last beat out.
        prefix : str, optional
            Put before the name of every stream and kernel, to keep two networks apart.
        slices : float, optional
            The DSP slices to plan for. By default, half of those that are still free.
        wide : bool, default False
            Whether a beat in or out is a whole item or, of an endless stream, a time step. A
            tensor's word is then `tensor.beat(values)`.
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
        ports = [*self.inputs, *self.outputs]
        widths = [self.port_width(tensor) if wide else 1 for tensor in ports]
        self._check_streams(inputs, widths)
        free = part_resources(core.target.part).get("dsp", math.inf)
        free -= sum(kernel.multipliers for kernel in core.kernels)
        slices = free / 2 if slices is None else slices
        beats = {t.name: t.size // width for t, width in zip(ports, widths, strict=True)}
        paced = clocks is not None or bool(core.target.sample_rate_hz)
        if clocks is None:
            clocks = self._default_clocks(core, slices, max(beats.values()))
        if core.emulation:
            plan = cpu_plan(self)
        else:
            plan = choose_plan(self, clocks, beats, free, latency_clocks, paced=paced)
        if (channels is None) != (banks == 1) or (channels and not self.loads_weights):
            raise PulsegateError(
                "channels and banks go together, and need BramFactor in hls_config"
            )
        if self.loads_weights and loader is None:
            # Even the last layer's jobs must not hold up the first's.
            in_flight = math.ceil(latency(self, plan) / max(clocks, 1))
            loader = WeightLoader(core, banks, prefix, in_flight)
            if channels is None:
                counted, channels = loader.count_items(inputs[0], beats[ports[0].name])
                inputs = [counted, *inputs[1:]]
        outputs = Assembly(core, self, plan, clocks, slices, prefix, loader).connect(inputs, widths)
        if loader and channels:
            loader.connect(channels, _identity(self), boot=self.load())
            core.host_files[f"{prefix}{WEIGHTS_FILE}"] = load_file(self.load())
        return outputs

    @property
    def loads_weights(self) -> bool:
        return any(stage.loadable for stage in self.stages)

    def load(self) -> np.ndarray:
        """Its weights, as the driver's `load_weights` takes them. It needs `BramFactor`."""
        if not self.loads_weights:
            raise PulsegateError("its weights are in ROM: set BramFactor in hls_config")
        return sealed(weight_words(self), _identity(self))

    def _check_streams(self, inputs: Sequence[Stream], widths: Sequence[int]) -> None:
        if len(inputs) != len(self.inputs):
            raise PulsegateError(f"the network has {len(self.inputs)} inputs, not {len(inputs)}")
        for index, (tensor, stream) in enumerate(zip(self.inputs, inputs, strict=True)):
            if stream.word != tensor.beat(width := widths[index]):
                word = f"beat({width})" if width > 1 else "word"
                raise PulsegateError(
                    f"{stream.name} carries {stream.word.cpp}, and the network takes the codes of "
                    f"{tensor.format}: give the stream network.inputs[{index}].{word}"
                )

    def _default_clocks(self, core: Core, slices: float, port_beats: int) -> float:
        if core.target.sample_rate_hz:
            samples = core.item_samples if core.item_samples > 1 else self.item_samples
            return samples * core.target.clocks_per_sample
        if self.parallel:
            return max(port_beats, *map(reuse_clocks, self.stages))
        return affordable_clocks(self, slices)


def _identity(network: Graph) -> int:
    """Of all but the weights in RAM, so that a core refuses those of another model."""
    parts: list[str | bytes] = []
    for stage in network.stages:
        parts += [repr((stage.kernel, stage.inputs, stage.output, stage.constants, stage.loadable))]
        parts += [] if stage.loadable else [table.tobytes() for table in stage.tables.values()]
    return int(digest(parts)[:8], 16)

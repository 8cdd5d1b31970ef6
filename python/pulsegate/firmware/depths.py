"""Sizing the FIFOs on skip connections from the graph, with no vendor co-simulation."""

from .core import DEFAULT_DEPTH, Core, Stream
from .emulator import Emulator, UndrainedError
from .headers import is_own
from .wiring import downstream


def size_fifos(core: Core) -> None:
    """Deepen each FIFO behind a fork, so that the core neither deadlocks nor slows down."""
    peaks = _peaks(core)
    for kernel in core.kernels:
        for stream in kernel.outputs if kernel.fork else ():
            if peaks[stream] > DEFAULT_DEPTH:
                # The peak alone rules out deadlock; the rest covers pipelines deeper than modelled.
                stream.depth = peaks[stream] + min(peaks[stream] // 4, 128) + DEFAULT_DEPTH
    if core.has_own_kernels:
        # The run is on zeros, which a user's trigger may not pass. What follows it is fed directly.
        forks = (k for k in core.kernels if k.fork and not any(map(peaks.get, k.outputs)))
        silent = [k for k in forks if not is_own(k.header) and k.inputs[0].item_beats]
        if silent and silent[0] is not core.kernels[0]:
            rest = downstream(core.kernels, [kernel.inputs[0] for kernel in silent])
            size_fifos(core.only([kernel.name for kernel in rest], core.top))
    core.fifos_sized = True


def _peaks(core: Core) -> dict[Stream, int]:
    """A user's kernel with several outputs is taken for a fork if the core deadlocks otherwise."""
    splitters = [k for k in core.kernels if is_own(k.header) and len(k.outputs) > 1 and not k.fork]
    branches = [stream for k in core.kernels if k.fork for stream in k.outputs]
    if not branches and not splitters:
        return {}
    for stream in branches:
        stream.depth = DEFAULT_DEPTH
    try:
        return Emulator(core).peak_occupancy()
    except UndrainedError:
        if not splitters:
            raise
    for kernel in splitters:
        kernel.fork = True
    return _peaks(core)


def fifo_bits(core: Core) -> int:
    return sum(stream.depth * stream.word.bits for stream in core.fifos)

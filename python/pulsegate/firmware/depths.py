"""Sizing the FIFOs on skip connections from the graph, with no vendor co-simulation."""

from pulsegate.errors import PulsegateError

from .core import DEFAULT_DEPTH, Core, Stream
from .emulator import Emulator
from .headers import is_own
from .triggering import derandomisers, event_part

_SPARSE_CLOCKS = 4096  # between a stream's beats, on average


def size_fifos(core: Core) -> None:
    """Deepen each FIFO behind a fork, so that the core neither deadlocks nor slows down."""
    peaks = _peaks(core)
    if derandomisers(core):  # zeros fire no trigger, so what lies behind it is fed directly
        behind = _peaks(event_part(core, with_derandomisers=False))
        peaks = {stream: max(peak, behind.get(stream, 0)) for stream, peak in peaks.items()}
    for stream, peak in peaks.items():
        # The peak alone rules out deadlock; the rest covers pipelines deeper than modelled.
        margin = min(peak // 4, 128) + DEFAULT_DEPTH
        if stream.item_beats and stream.item_beats * _SPARSE_CLOCKS <= core.item_samples:
            margin = min(margin, -peak % stream.item_beats)  # the next item is far behind
        stream.depth = peak + margin if peak > DEFAULT_DEPTH else DEFAULT_DEPTH
    core.fifos_sized = True


def _peaks(core: Core) -> dict[Stream, int]:
    """The most beats on each branch of a fork, in a run on zeros."""
    branches = [stream for k in core.kernels if k.fork for stream in k.outputs]
    splitters = [k for k in core.kernels if is_own(k.header) and len(k.outputs) > 1 and not k.fork]
    if not branches and not splitters:
        return {}
    for stream in branches:
        stream.depth = DEFAULT_DEPTH
    seen, drained = Emulator(core).peak_occupancy()
    peaks = {stream: seen[stream] for stream in branches}
    if drained and all(peaks.values()):
        return peaks
    if not core.has_own_kernels:
        if not drained:
            raise PulsegateError(f"{core.top} deadlocks: a FIFO outside a fork is too shallow")
        return peaks
    if splitters and not drained:  # a user's kernel with several outputs may be a fork
        for kernel in splitters:
            kernel.fork = True
        return _peaks(core)
    # A user's trigger may pass no zeros, and a filter part of an item. So ours are also run alone.
    ours = core.only([k.name for k in core.kernels if not is_own(k.header)], core.top)
    if any(kernel.fork for kernel in ours.kernels):
        seen, _ = Emulator(ours).peak_occupancy()
    return {stream: max(peak, seen.get(stream, 0)) for stream, peak in peaks.items()}

"""Joining a kernel to the one before it, where it takes every beat just as it comes.

A register then stands in place of the FIFO between them. The writer waits for room behind the
follower, and the FIFOs there gain the places that were lost, so nothing can newly deadlock.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from pulsegate.firmware.core import DEFAULT_DEPTH, Core, Kernel, Stream

from .conditions import exclusive
from .effects import Step
from .fifos import LINK, Fifo, Writer, fifo_luts, fifos_for, is_rare
from .values import reachable

_LINK_CLOCKS = 2  # a beat takes one through the link, and the lack of room one to come back


def can_follow(kernel: Kernel, step: Step) -> bool:
    """Whether it reads its one input whenever that has a beat, and writes at no other time."""
    used = reachable([value for effect in step.effects for value in effect.inputs])
    asked = [value for value in used if value.op in ("empty", "full")]
    reads = [effect.enable for effect in step.effects if effect.kind == "read"]
    if len(kernel.inputs) != 1 or len(reads) != 1 or [value.op for value in asked] != ["empty"]:
        return False
    [empty], negate = asked, step.values.negate
    accesses = [effect.enable for effect in step.effects if effect.kind in ("read", "write")]
    return exclusive(negate(reads[0]), negate(empty)) and all(exclusive(a, empty) for a in accesses)


def choose_fifos(
    core: Core, writers: Mapping[Stream, Writer], followers: Collection[Kernel]
) -> dict[Stream, list[Fifo]]:
    """Each of `followers` gets a link for its input, if that takes fewer LUTs."""
    writer_of = {stream: writers.get(stream, Writer()) for stream in core.streams}
    fifos = {stream: fifos_for(core, stream, writer) for stream, writer in writer_of.items()}
    settled = {*core.inputs}
    for kernel in core.kernels:
        if kernel in followers and (stream := kernel.inputs[0]) in settled:
            before = writer_of[stream]
            joined = {s: _behind(writer_of[s], before, stream.depth) for s in kernel.outputs}
            sized = {s: fifos_for(core, s, writer) for s, writer in joined.items()}
            sized[stream] = [LINK]
            plain = 2 < stream.depth <= DEFAULT_DEPTH and not before.asks_first
            if plain and not any(is_rare(core, s) for s in joined) and _is_better(sized, fifos):
                writer_of |= joined
                fifos |= sized
        settled |= {*kernel.outputs}
    return fifos


def _behind(own: Writer, before: Writer, depth: int) -> Writer:
    lead = before.puts + _LINK_CLOCKS
    inherited = before.inherited + depth
    return replace(own, claims=own.claims + lead, puts=own.puts + lead, inherited=inherited)


def _is_better(new: Mapping[Stream, list[Fifo]], old: Mapping[Stream, list[Fifo]]) -> bool:
    """Fewer LUTs, and no more block RAM."""

    def blocks(fifos: list[Fifo]) -> list[int]:
        return [fifo.address_bits for fifo in fifos if fifo.is_block]

    saved = sum(fifo_luts(s, old[s]) - fifo_luts(s, fifos) for s, fifos in new.items())
    return saved > 0 and all(blocks(fifos) == blocks(old[s]) for s, fifos in new.items())

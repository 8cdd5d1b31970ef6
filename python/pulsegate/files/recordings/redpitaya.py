"""The BIN files of Red Pitaya's streaming application: blocks of samples, each with a header."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.mapping import map_bytes
from pulsegate.files.spooling import spool

from .channels import choose_channel
from .reading import sidecar_path
from .recording import Recording

SUFFIXES = (".bin",)
_MAGIC, _BLOCK_MAGIC, _END_OF_SEGMENT = b"RPSTREAM", b"RPBK", b"\xff" * 12
_TYPES = {1: "i1", 2: "<i2", 4: "<f4"}  # by the bytes of a sample
# Files with no magic are segments, whose header has grown from release to release.
_TWO_CHANNELS = struct.Struct("<B3x2III")  # sample bytes; samples of each; lost; data bytes
_FOUR_CHANNELS = (  # for each: sample bytes, data bytes, lost and any rate; then all data bytes
    struct.Struct("<4B4I20x4Q4Q32xI4x"),
    struct.Struct("<4B4I20x4Q4QI4x"),
    struct.Struct("<4B4I20x4QI4x"),
)
_FILE_HEADER = struct.Struct("<8xHHBB2xQI36x")  # version, size, source, channels, clock, decimation
_CHANNEL = struct.Struct("<BB30x")  # number, type
_BLOCK = struct.Struct("<4sB3xI12xQQ8x")  # magic, channel, data bytes, samples lost and waited


class _Block(NamedTuple):
    channel: int
    sample_bytes: int
    rate_hz: float
    start: int
    size: int
    missing: int  # samples that were not recorded, before it
    either_side: bool = False  # or after it: a segment does not say which


class _CutOffError(Exception):
    pass


def recognises(path: Path, head: bytes) -> bool:
    return head.startswith(_MAGIC) or _layout(head, path) is not None


def read(path: Path, channel: str | None) -> Recording:
    content, channels, notes = map_bytes(path), defaultdict(list), []
    layout = _layout(content[:256].tobytes(), path)
    try:
        for block in _segments(content.data, layout) if layout else _blocks(content.data):
            channels[str(block.channel)].append(block)
    except (_CutOffError, struct.error):
        notes.append("the file is cut off mid-block; its whole blocks are used")
    if not channels:
        raise PulsegateError("it holds no whole block of samples")
    name = choose_channel(sorted(channels), channel)
    blocks = channels[name]
    width, rate_hz = blocks[0].sample_bytes, blocks[0].rate_hz
    if any((b.sample_bytes, b.rate_hz, b.size % width) != (width, rate_hz, 0) for b in blocks):
        raise PulsegateError("its blocks differ in sample rate or type: it is damaged, or joined")
    if not any(block.size for block in blocks):
        raise PulsegateError(f"channel {name} holds no samples")
    samples = spool(content[b.start : b.start + b.size].view(_TYPES[width]) for b in blocks)
    samples = _unbroken(path, samples, blocks)
    period_s = 1 / rate_hz if rate_hz else None
    return Recording(path, "Red Pitaya BIN", samples, period_s, channel=name, notes=tuple(notes))


def _unbroken(path: Path, samples: np.ndarray, blocks: list[_Block]) -> np.ndarray:
    """One stream or, where the sidecar asks for them, records that span no gap."""
    edges = np.cumsum([0, *(block.size // block.sample_bytes for block in blocks)])
    gaps = {edges[i] for i, block in enumerate(blocks) if block.missing}
    gaps |= {edges[i + 1] for i, block in enumerate(blocks) if block.missing and block.either_side}
    bounds = sorted({0, *gaps, len(samples)})
    if len(bounds) == 2:
        return samples
    from .sidecar import read_sidecar  # pydantic is slow to import

    stretches, length = np.split(samples, bounds[1:-1]), read_sidecar(path).record_samples
    if not length or length > max(map(len, stretches)):
        raise PulsegateError(
            f"{sum(block.missing for block in blocks):,} samples were not recorded, the first near "
            f"sample {bounds[1]:,}, so it is not one stream. Record at a lower rate, or put "
            f"`record_samples: {min(map(len, stretches))}` in {sidecar_path(path).name} to read "
            "the unbroken stretches as records"
        )
    return spool(part[: len(part) // length * length].reshape(-1, length) for part in stretches)


def _blocks(content: memoryview) -> Iterator[_Block]:
    version, at, source, count, clock_hz, decimation = _FILE_HEADER.unpack_from(content)
    if version != 1:
        raise PulsegateError(f"it is version {version} of Red Pitaya's BIN, and 1 is read")
    table = [
        _CHANNEL.unpack_from(content, _FILE_HEADER.size + _CHANNEL.size * i) for i in range(count)
    ]
    if source != 1 or any(kind not in (1, 2, 3) for _, kind in table):
        raise PulsegateError("this Red Pitaya BIN is not a recording of the ADC")
    while at < len(content):
        magic, index, size, lost, waited = _BLOCK.unpack_from(content, at)
        if magic != _BLOCK_MAGIC or index >= count:
            raise PulsegateError(f"the block at byte {at} is damaged")
        if (at := at + _BLOCK.size) + size > len(content):
            raise _CutOffError
        (number, kind), rate_hz = table[index], clock_hz / max(decimation, 1)
        yield _Block(number, 1 << kind - 1, rate_hz, at, size, lost + waited)
        at += size + -size % 8


def _segments(content: memoryview, layout: struct.Struct) -> Iterator[_Block]:
    at = 0
    while at < len(content):
        blocks, end = _segment(content, at, layout)
        if blocks and end + len(_END_OF_SEGMENT) > len(content):
            raise _CutOffError
        if not blocks or content[end : end + len(_END_OF_SEGMENT)] != _END_OF_SEGMENT:
            raise PulsegateError(f"the block at byte {at} is damaged")
        yield from blocks
        at = end + len(_END_OF_SEGMENT)


def _segment(
    content: memoryview | bytes, at: int, layout: struct.Struct
) -> tuple[list[_Block], int]:
    """A block for each channel, and where they end. There are none if the header cannot be one."""
    *fields, total = layout.unpack_from(content, at)
    if layout is _TWO_CHANNELS:
        width, first, second, lost = fields
        channels = [(width, width * samples, lost, 0) for samples in (first, second)]
    else:
        rates = fields[12:] or [0] * 4
        channels = list(zip(fields[:4], fields[4:8], fields[8:12], rates, strict=True))
    blocks, end = [], at + layout.size
    for number, (width, size, lost, rate_hz) in enumerate(channels, 1):
        if width in _TYPES and (size or (lost and not total)):
            blocks.append(_Block(number, width, rate_hz, end, size, lost, either_side=True))
            end += size
    return (blocks if end == at + layout.size + total else []), end


def _layout(head: bytes, path: Path) -> struct.Struct | None:
    """That by which the first header's sizes add up, and lead to the mark that ends a segment."""
    for layout in (*_FOUR_CHANNELS, _TWO_CHANNELS):
        blocks, end = _segment(head.ljust(layout.size), 0, layout)
        if any(block.size for block in blocks):
            with path.open("rb") as file:
                file.seek(end)
                if file.read(len(_END_OF_SEGMENT)) == _END_OF_SEGMENT:
                    return layout
    return None

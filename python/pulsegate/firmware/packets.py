"""Turn the beats of a result stream back into named fields."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.errors import PulsegateError

from .core import Stream

Layout = Sequence[tuple[str, int, int, bool]]  # each field's name, count, beats and signedness


def decode(stream: Stream, beats: ArrayLike) -> dict[str, np.ndarray]:
    """Each field's integer codes: an array of packets, or of packets x count."""
    try:
        return unpack(layout(stream), stream.word.bits, beats)
    except ValueError as error:
        raise PulsegateError(f"{stream.name}: {error}") from error


def layout(stream: Stream) -> Layout:
    return [(field.name, field.count, field.beats, field.signed) for field in stream.fields]


# The stand-alone driver carries a copy of this function's text, so it may use only NumPy.
def unpack(fields: Layout, beat_bits: int, beats: ArrayLike) -> dict[str, np.ndarray]:
    """Split whole packets into their fields. A value of several beats has its low beat first."""
    words = np.asarray(beats).reshape(-1)
    length = sum(count * span for _, count, span, _ in fields)
    if words.size % length:
        raise ValueError(f"{words.size} beats are not a whole number of {length}-beat packets")
    packets = words.reshape(-1, length)
    mask = np.uint64((1 << beat_bits) - 1)
    decoded, start = {}, 0
    for name, count, span, signed in fields:
        end = start + count * span
        value = np.zeros((len(packets), count), np.uint64)
        for beat in range(span):
            part = packets[:, start + beat : end : span].astype(np.uint64) & mask
            value |= part << np.uint64(beat * beat_bits)
        codes, spare = value.view(np.int64), 64 - span * beat_bits
        if signed and spare > 0:
            codes = codes << spare >> spare
        decoded[name] = codes[:, 0] if count == 1 else codes
        start = end
    return decoded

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
        return unpack(layout(stream), stream.value_word.bits, beats, stream.lanes)
    except ValueError as error:
        raise PulsegateError(f"{stream.name}: {error}") from error


def layout(stream: Stream) -> Layout:
    return [(f.name, f.count, f.beats, bool(f.signed)) for f in stream.typed_fields]


# The stand-alone driver carries a copy of this function's text, so it may use only NumPy.
def unpack(
    fields: Layout, beat_bits: int, beats: ArrayLike, lanes: int = 1
) -> dict[str, np.ndarray]:
    """Split whole packets into their fields. A value of several beats has its low beat first.

    With several `lanes`, each `beat_bits` of a beat count as one, from the low bits up.
    Values are int64, or Python's integers where that would not hold them.
    """
    words = np.asarray(beats).reshape(-1)
    if words.dtype.kind == "V":
        words = np.array([int.from_bytes(word, "little") for word in words.tolist()], object)
    if lanes > 1:
        parts = [words >> lane * beat_bits & (1 << beat_bits) - 1 for lane in range(lanes)]
        words = np.column_stack(parts).ravel()
    length = sum(count * span for _, count, span, _ in fields)
    if words.size % length:
        raise ValueError(f"{words.size} beats are not a whole number of {length}-beat packets")
    packets = words.reshape(-1, length)
    decoded, start = {}, 0
    for name, count, span, signed in fields:
        end, bits = start + count * span, span * beat_bits
        kind = np.dtype(np.uint64 if bits <= 64 else object)
        codes = np.zeros((len(packets), count), kind)
        for beat in range(span):
            part = packets[:, start + beat : end : span].astype(kind) & (1 << beat_bits) - 1
            codes |= part << beat * beat_bits
        if bits > 64:
            codes -= codes >> bits - 1 << bits if signed else 0
        elif signed:
            codes = codes.view(np.int64) << 64 - bits >> 64 - bits
        else:
            codes = codes.astype(object) if codes.max(initial=0) >> 63 else codes.view(np.int64)
        decoded[name] = codes[:, 0] if count == 1 else codes
        start = end
    return decoded

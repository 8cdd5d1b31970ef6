"""Beats in NumPy arrays, one element each.

A beat of up to 64 bits is an int64. A wider one is a void element of 64-bit limbs, the low first.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.errors import PulsegateError

from .kernel import Stream, Word


def side_by_side(samples: np.ndarray, lanes: int) -> np.ndarray:
    """Beats of several samples each, the first in the low bits.

    Parameters
    ----------
    samples : ndarray
        Integers as wide as a lane, such as int16. A contiguous array is not copied.
    lanes : int
        The samples in a beat.

    Returns
    -------
    ndarray
        One element for each beat, as the emulator and the simulators take them.
    """
    if samples.size % lanes:
        raise PulsegateError(f"{samples.size} samples are not a whole number of {lanes}-lane beats")
    size = samples.itemsize * lanes
    in_order = np.ascontiguousarray(samples, samples.dtype.newbyteorder("<")).reshape(-1)
    return in_order.view(f"<u{size}" if size in (1, 2, 4, 8) else f"V{size}")


def packed(stream: Stream, codes: np.ndarray) -> np.ndarray:
    """Codes as the beats of a stream with several `lanes`, of any width."""
    bits, rows = stream.value_word.bits, np.reshape(codes, (-1, stream.lanes)).astype(np.uint64)
    rows &= np.uint64((1 << bits) - 1)
    beats = np.zeros((len(rows), limb_count(stream)), np.uint64)
    for lane, column in enumerate(rows.T):
        limb, shift = divmod(lane * bits, 64)
        beats[:, limb] |= column << np.uint64(shift)
        if shift + bits > 64:
            beats[:, limb + 1] |= column >> np.uint64(64 - shift)
    return from_limbs(stream, beats)


def integers(stream: Stream, beats: np.ndarray) -> list[int]:
    """A stream's beats as Python integers, at any width.

    Parameters
    ----------
    stream : Stream
        The stream that they are from.
    beats : ndarray
        As the emulator or a simulator returns them.

    Returns
    -------
    list of int
    """
    if beats.dtype.kind != "V":
        return (beats if stream.word.signed else beats.astype(np.uint64)).tolist()
    return [int.from_bytes(beat, "little", signed=stream.word.signed) for beat in beats.tolist()]


def bit_field(beats: np.ndarray, low: int, word: Word) -> np.ndarray:
    """The int64 values of the word, of at most 64 bits, that starts at bit `low` of each beat."""
    parts, (limb, shift) = limbs(beats), divmod(low, 64)
    bits = parts[:, limb] >> np.uint64(shift)
    if shift + word.bits > 64:
        bits |= parts[:, limb + 1] << np.uint64(64 - shift)
    top, spare = bits << np.uint64(64 - word.bits), 64 - word.bits
    return top.view(np.int64) >> spare if word.signed else (top >> np.uint64(spare)).view(np.int64)


def word_of(layout: Mapping[str, Word]) -> Word:
    """The beat of a struct whose PG_BEAT lists these fields. The compiler checks its width."""
    return Word(sum(word.bits for word in layout.values()))


def bit_fields(beats: np.ndarray, layout: Mapping[str, Word]) -> dict[str, np.ndarray]:
    """Each field of such beats. The first is in the lowest bits."""
    fields, low = {}, 0
    for name, word in layout.items():
        fields[name], low = bit_field(beats, low, word), low + word.bits
    return fields


def limb_count(stream: Stream) -> int:
    return -(-stream.word.bits // 64)


def limbs(beats: np.ndarray) -> np.ndarray:
    """Beats x limbs, as uint64."""
    beats = np.ascontiguousarray(beats if beats.dtype.kind == "V" else beats.astype(np.int64))
    return beats.view(np.uint64).reshape(len(beats), beats.itemsize // 8)


def from_limbs(stream: Stream, rows: np.ndarray) -> np.ndarray:
    """The beats in rows of limbs. What lies above the stream's word is replaced by its sign."""
    count = limb_count(stream)
    top = Word(stream.word.bits - 64 * (count - 1), stream.word.signed)
    highest = bit_field(rows[:, count - 1], 0, top)
    if count == 1:
        return highest
    whole = np.column_stack([rows[:, : count - 1].astype(np.int64), highest])
    return whole.view(f"V{8 * count}").reshape(-1)


def from_integers(stream: Stream, numbers: Iterable[int]) -> np.ndarray:
    size = 8 * limb_count(stream)
    data = b"".join((number % 256**size).to_bytes(size, "little") for number in numbers)
    return from_limbs(stream, np.frombuffer(data, np.uint64).reshape(-1, size // 8))


def as_beats(stream: Stream, values: ArrayLike) -> np.ndarray:
    """What is given for an input port, checked. It carries bits, so either sign is taken."""
    codes, bits, count = np.asarray(values).reshape(-1), stream.word.bits, limb_count(stream)
    if codes.dtype.kind == "V":
        if not bits <= 8 * codes.itemsize <= 64 * count:
            raise PulsegateError(
                f"{stream.name} takes {bits} bits a beat, not {8 * codes.itemsize}"
            )
        padded = np.zeros((len(codes), 8 * count), np.uint8)
        padded[:, : codes.itemsize] = codes.reshape(-1, 1).view(np.uint8)
        return from_limbs(stream, padded.view(np.uint64))
    if codes.dtype.kind in "fO" and np.any(codes % 1):
        raise PulsegateError(f"{stream.name} takes whole numbers: scale and round them first")
    check_codes(stream, codes)
    if count > 1 or codes.dtype.kind == "O":
        return from_integers(stream, map(int, codes.tolist()))
    return codes.astype(np.int64)


def check_codes(stream: Stream, codes: np.ndarray) -> None:
    if codes.size:
        low, high = int(codes.min()), int(codes.max())
        check_range(stream.name, Word(stream.word.bits, signed=low < 0), low, high)


def check_range(name: str, word: Word, low: int, high: int) -> None:
    if low < word.low or high > word.high:
        outside = low if low < word.low else high
        raise PulsegateError(f"{name} takes {word.low} to {word.high}, not {outside}")

"""WAV, as sound cards and Red Pitaya's streaming save it. libsndfile reads the header."""

from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.mapping import map_bytes
from pulsegate.files.spooling import spool

from .channels import choose_channel
from .reading import map_records
from .recording import CHUNK_SAMPLES, Recording, row_slices

SUFFIXES = (".wav",)
_SAMPLE_TYPES = {
    "PCM_U8": "u1",
    "PCM_16": "<i2",
    "PCM_24": "(3,)u1",
    "PCM_32": "(4,)u1",
    "FLOAT": "<f4",
    "DOUBLE": "<f8",
}
_CHUNK_HEADER_BYTES = 8


def recognises(path: Path, head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64") and head[8:12] == b"WAVE"


def read(path: Path, channel: str | None) -> Recording:
    import soundfile

    try:
        with path.open("rb") as file, soundfile.SoundFile(file.fileno(), closefd=False) as header:
            if header.subtype not in _SAMPLE_TYPES:
                raise PulsegateError(f"its samples are {header.subtype_info}: save it as PCM")
            offset = file.tell()  # the library stops at the first sample
    except soundfile.LibsndfileError as error:
        raise PulsegateError(f"the WAV header cannot be read: {error.error_string}") from error
    frame = np.dtype([("samples", _SAMPLE_TYPES[header.subtype], (header.channels,))])
    frames, _ = map_records(path, offset, frame)
    count, notes = _frame_count(map_bytes(path), offset, header.frames, frame.itemsize)
    name = choose_channel([str(number + 1) for number in range(header.channels)], channel)
    samples = _as_codes(frames["samples"][:count, int(name) - 1])
    return Recording(path, "WAV", samples, 1 / header.samplerate, channel=name, notes=notes)


def _frame_count(
    content: np.ndarray, offset: int, stated: int, frame_bytes: int
) -> tuple[int, tuple[str, ...]]:
    """A recorder that was killed, or that passed 4 GiB, leaves a header that states too few."""
    held, end = (len(content) - offset) // frame_bytes, offset + stated * frame_bytes
    claimed = int(content[offset - 4 : offset].view("<u4")[0])
    if len(content) - offset < claimed < 2**32 - 1:
        return held, (f"the file is cut off; its {held} whole samples are used",)
    if stated and (held == stated or any(_is_chunk(content[at:]) for at in (end, end + end % 2))):
        return stated, ()
    return held, (f"its header states {stated} samples, and all {held} that it holds are used",)


def _is_chunk(rest: np.ndarray) -> bool:
    """Whether these bytes are metadata, or padding, and not more samples."""
    start = rest[:_CHUNK_HEADER_BYTES].tobytes()
    named = start[:4].replace(b" ", b"").replace(b"_", b"").isalnum()
    fits = int.from_bytes(start[4:], "little") <= len(rest) - _CHUNK_HEADER_BYTES
    return not len(rest) or start.startswith(b"ID3") or (named and fits)


def _as_codes(samples: np.ndarray) -> np.ndarray:
    if samples.ndim == 2:  # the bytes of wide samples; those below the top two become a fraction
        weights = 256.0 ** np.arange(2 - samples.shape[1], 1)
        parts = (samples[rows] for rows in row_slices(len(samples), samples.shape[1]))
        codes = (256.0 * part[:, -1].view(np.int8) + part[:, :-1] @ weights for part in parts)
        return spool(part.astype(np.float32) for part in codes)
    if samples.dtype == np.uint8:  # Red Pitaya saves signed bytes, against the standard
        return min(samples, samples.view(np.int8), key=_total_variation)
    return samples


def _total_variation(samples: np.ndarray) -> int:
    return int(np.abs(np.diff(samples[:CHUNK_SAMPLES].astype(np.int16))).sum())

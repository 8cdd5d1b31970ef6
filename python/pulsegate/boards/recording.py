"""`acquire --record`: raw samples from the ADC, in a file that `train --data` takes."""

import io
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.output import atomic_file
from pulsegate.files.recordings.reading import sidecar_path
from pulsegate.firmware.core import Core

from .acquisition import Acquisition
from .catalogue import ADC_BITS, ADC_RATE_HZ
from .connection import Connection
from .protocol import MOST_AVERAGED_BITS, TRIGGER_SAMPLES, TRIGGERED_BIT, AdcMode, Register
from .sources import IDLE_S, require_adc, start_adc

_RECORDS, _RECORD_SAMPLES = 2000, 8192
_LEAST_RECORD_SAMPLES = 8 * TRIGGER_SAMPLES
_MOST_SAMPLES = 1 << 27
_NOISE_SAMPLES = 8192
_TRIGGER_SIGMAS = 8
_ZERO = 1 << ADC_BITS - 1  # in offset binary
_log = logging.getLogger(__name__)


def record_adc(
    core: Core,
    link: Mapping[str, Any],
    record: Path,
    *,
    records: int | None = None,
    record_samples: int | None = None,
    trigger: int | None = None,
    burst: int | None = None,
    average: int = 1,
) -> dict[str, object]:
    """Write triggered records or a burst as signed codes, and FILE.yaml with their sample rate."""
    if record.suffix != ".npy":
        raise PulsegateError(f"{record}: raw samples are written as .npy")
    if average & average - 1 or average > 1 << MOST_AVERAGED_BITS:
        raise PulsegateError(f"--average is a power of two up to 65536, not {average}")
    if burst and (records or record_samples or trigger):
        raise PulsegateError("--burst takes no --records, --record-samples or --trigger")
    if (burst or (records or _RECORDS) * (record_samples or _RECORD_SAMPLES)) > _MOST_SAMPLES:
        raise PulsegateError(f"a recording holds up to {_MOST_SAMPLES:,} samples")
    if trigger and trigger >> ADC_BITS:
        raise PulsegateError(f"--trigger must be under {1 << ADC_BITS} codes, the ADC's range")
    rate_hz, taken = ADC_RATE_HZ / average, list[np.ndarray]()

    def content() -> bytes:
        np.save(file := io.BytesIO(), np.concatenate(taken))
        return file.getvalue()

    with (
        Acquisition(core, outputs=[], **link) as board,
        board.saving(),
        atomic_file(record, so_far=content) as samples_file,
        atomic_file(sidecar_path(record)) as sidecar,
    ):
        require_adc(board.connection, "--record needs a Red Pitaya")
        seconds, keys = link.get("seconds"), {"sample_rate_hz": rate_hz}
        limit = max(1, round(seconds * rate_hz)) if seconds else None
        adc = _Adc(board.connection, average, link.get("adc_input", 1), limit)
        source: Burst | Records
        if burst:
            source = Burst(adc, burst)
        else:
            source = Records(adc, records or _RECORDS, record_samples, trigger)
            keys |= {"presamples": source.presamples}
        sidecar.write_text("".join(f"{key}: {value}\n" for key, value in keys.items()))
        for piece in board.run(source):
            taken.append(piece["samples"])
        samples_file.write_bytes(content())
    codes, ended = np.concatenate(taken), board.summary
    if burst and len(codes) < burst and adc.overran:
        _log.warning("the link was too slow for a longer burst: raise --average, or take records")
    return {
        **(
            {"records": len(codes), "trigger": source.step_codes}
            if isinstance(source, Records)
            else {}
        ),
        "samples": codes.size,
        **keys,
        "lowest_code": int(codes.min()),
        "highest_code": int(codes.max()),
        "recorded": str(record),
        **{
            key: value for key, value in ended.items() if not key.startswith(("packets", "samples"))
        },
    }


@dataclass
class _Adc:
    """The recorder on the board. Its words come through the first output's buffer."""

    connection: Connection
    average: int
    adc_input: int
    limit: int | None  # the samples after which it stops

    def __post_init__(self) -> None:
        self._port = self.connection.core.outputs[0]
        self.buffer_samples = 2 * self.connection.buffer_words(self._port)

    def start(self, settings: Mapping[Register, int]) -> None:
        self.connection.kept, self.overran, self._ended_polls = [self._port], False, 0
        self.connection.reset()
        for register, value in settings.items():
            self.connection.command(register, value)
        mode = self.average.bit_length() - 1 | 1 << AdcMode.UNSIGNED | 1 << AdcMode.RECORD
        start_adc(self.connection, mode, self.adc_input, self.limit)

    def fetch(self) -> np.ndarray:
        samples = self.connection.fetch()[self._port].view("<u2")
        status = self.connection.status
        # A burst ends where the buffer was full, and so has no gap: no sample of it is lost.
        self.overran, self.connection.status = bool(status.adc_lost), replace(status, adc_lost=0)
        if not status.levels[self._port]:
            self._ended_polls += self.overran or not status.adc_left
            time.sleep(IDLE_S)
        return samples

    @property
    def is_spent(self) -> bool:
        return self._ended_polls > 1

    def stop(self) -> None:
        self.connection.command(Register.ADC_ON, 0)
        self.connection.read(0)  # with which that write travels


class Burst:
    """Consecutive samples, for as long as the link keeps up with them."""

    def __init__(self, adc: _Adc, samples: int) -> None:
        self.total: int | None = samples
        self.samples, self._wanted, self._adc = 0, samples, adc
        adc.start({Register.RECORD_WORDS: 0})

    def step(self) -> dict[str, np.ndarray]:
        codes = _codes(self._adc.fetch()[: self._wanted - self.samples])
        self.samples += len(codes)
        return {"samples": codes}

    def is_finished(self) -> bool:
        if finished := self.samples >= self._wanted or self._adc.is_spent:
            self._adc.stop()
        return finished

    def stop(self) -> None:
        self._wanted = self.samples


class Records(Burst):
    """Each has a step of either sign at `presamples`, a quarter of the way in."""

    def __init__(self, adc: _Adc, count: int, length: int | None, step_codes: int | None) -> None:
        most = adc.buffer_samples - 2
        self._length = length = length or min(_RECORD_SAMPLES, most)
        if not _LEAST_RECORD_SAMPLES <= length <= most:
            raise PulsegateError(
                f"--record-samples must be from {_LEAST_RECORD_SAMPLES} to {most:,} with this "
                f"bitstream, not {length:,}"
            )
        self.presamples, self.step_codes = length // 8 * 2, step_codes or _above_noise(adc)
        self.total = self._wanted = count * length
        self.samples, self._adc, self._held = 0, adc, np.empty(0, np.uint16)
        self._words = length // 2 + 1  # the trigger may be either sample of its word
        adc.start(
            {
                Register.RECORD_WORDS: self._words,
                Register.RECORD_EARLY: self.presamples // 2,
                Register.RECORD_STEP: self.step_codes,
            }
        )

    def step(self) -> dict[str, np.ndarray]:
        held, width = np.concatenate([self._held, self._adc.fetch()]), 2 * self._words
        count = min(len(held) // width, (self._wanted - self.samples) // self._length)
        rows, self._held = held[: count * width].reshape(count, width), held[count * width :]
        on_time = rows[:, [self.presamples]] >> TRIGGERED_BIT
        records = np.where(on_time, rows[:, : self._length], rows[:, 1 : self._length + 1])
        self.samples += records.size
        return {"samples": _codes(records)}


def _codes(samples: np.ndarray) -> np.ndarray:
    return (samples & 2 * _ZERO - 1).astype(np.int16) - _ZERO


def _above_noise(adc: _Adc) -> int:
    """A step that noise does not make, from a burst. The median keeps its pulses out."""
    burst, pieces = Burst(replace(adc, limit=None), _NOISE_SAMPLES), []
    while not burst.is_finished():
        pieces.append(burst.step()["samples"])
    codes = np.concatenate(pieces).astype(int)
    changes = codes[TRIGGER_SAMPLES:] - codes[:-TRIGGER_SAMPLES]
    sigma = 1.4826 * np.median(np.abs(changes - np.median(changes)))
    return min(round(_TRIGGER_SIGMAS * max(sigma, 1)), 2 * _ZERO - 1)

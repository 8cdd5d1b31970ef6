"""What every waveform reader returns, and its checked conversion to 16-bit ADC codes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.mapping import require_not_blanked

CHUNK_SAMPLES = 1 << 22
# Fractions that span fewer codes than this are volts or the like; rounding would erase them.
_LEAST_SPAN_CODES = 32

Rows = slice | np.ndarray  # a range of records or samples, or their numbers


def row_slices(count: int, row_samples: int, rows: int | None = None) -> Iterator[slice]:
    rows = rows or max(1, CHUNK_SAMPLES // row_samples)
    return (slice(start, min(start + rows, count)) for start in range(0, count, rows))


@dataclass(frozen=True, eq=False)
class Recording:
    """One channel of a file: triggered records (2-D) or a continuous stream (1-D)."""

    path: Path
    format: str
    samples: np.ndarray  # as stored; read-only and memory-mapped where the format allows
    sample_period_s: float | None = None
    presamples: int | None = None
    channel: str | None = None
    notes: tuple[str, ...] = ()
    # The time of each record in a slice. A function, because reading all touches the whole file.
    read_timestamps_s: Callable[[slice], np.ndarray] | None = None
    # Of LJH 2.2, as stored: each record's count of subframes, and its POSIX time in microseconds.
    read_counters: Callable[[slice], tuple[np.ndarray, np.ndarray]] | None = None
    subframes_per_frame: int = 1

    @property
    def triggered(self) -> bool:
        return self.samples.ndim == 2

    @property
    def timestamps_s(self) -> np.ndarray | None:
        return self.read_timestamps_s(slice(None)) if self.read_timestamps_s else None

    @cached_property
    def value_range(self) -> tuple[float, float]:
        """The least and greatest sample, from one pass that also refuses NaN."""
        ranges = [self._finite_range(self.samples[rows], rows) for rows in self.slices()]
        return min(low for low, _ in ranges), max(high for _, high in ranges)

    @property
    def signed(self) -> bool:
        """Whether any sample is negative."""
        return self.samples.dtype.kind != "u" and self.value_range[0] < 0

    def slices(self, rows: int | None = None) -> Iterator[slice]:
        """Consecutive ranges of `rows` records, or samples of a stream; a few MB if not given."""
        return row_slices(len(self.samples), self.samples[0].size, rows)

    def codes(
        self,
        rows: Rows = slice(None),
        *,
        signed: bool = False,
        scale: float | None = None,
        offset: float = 0.0,
        clip: bool = False,
    ) -> np.ndarray:
        """`rows` as contiguous int16 or uint16 codes: the samples, or round(x * scale + offset).

        A sample beyond the ADC's range is an error, unless `clip` asks for an ADC's saturation.
        """
        require_not_blanked(self.samples)
        values = self.samples[rows]
        dtype = np.dtype(np.int16 if signed else np.uint16)
        if not values.size or (values.dtype == dtype and scale is None and not offset):
            return np.ascontiguousarray(values, dtype)
        low, high = self._finite_range(values, rows)
        if scale is None and values.dtype.kind == "f" and self._looks_like_volts:
            raise PulsegateError(
                f"{self.path}: samples of {low:g} to {high:g} are not ADC codes; "
                f"if they are volts, put `codes_per_unit: N` in {self.path.name}.yaml"
            )
        gain = 1.0 if scale is None else scale
        if values.dtype.kind == "f" or scale is not None or offset:
            with np.errstate(over="ignore"):
                values = np.multiply(values, gain, dtype=np.float64)
            values += offset
            np.rint(values, out=values)
            low, high = sorted(np.rint([low * gain + offset, high * gain + offset]))
        limits = np.iinfo(dtype)
        if low < limits.min or high > limits.max:
            if not clip:
                place, value = self._first((values < limits.min) | (values > limits.max), rows)
                raise PulsegateError(
                    f"{self.path}: {place} is {value:g}, beyond the range of "
                    f"{'a signed' if signed else 'an unsigned'} 16-bit ADC "
                    f"({(limits.min - offset) / gain:g} to {(limits.max - offset) / gain:g})"
                )
            values = np.clip(values, limits.min, limits.max)
        return np.ascontiguousarray(values, dtype)

    def _finite_range(self, values: np.ndarray, rows: Rows) -> tuple[float, float]:
        low, high = float(values.min()), float(values.max())
        if not np.isfinite([low, high]).all():
            place, value = self._first(~np.isfinite(values), rows)
            raise PulsegateError(f"{self.path}: {place} is {'NaN' if np.isnan(value) else value}")
        return low, high

    def _first(self, bad: np.ndarray, rows: Rows) -> tuple[str, float]:
        """The place and value of the first bad sample."""
        row, *column = map(int, np.unravel_index(bad.argmax(), bad.shape))
        row = (range(len(self.samples))[rows] if isinstance(rows, slice) else rows)[row]
        place = f"record {row}, sample {column[0]}" if column else f"sample {row}"
        return place, float(self.samples[(row, *column)])

    @cached_property
    def _looks_like_volts(self) -> bool:
        head = self.samples[next(self.slices())]
        span = float(head.max()) - float(head.min())
        return span < _LEAST_SPAN_CODES and bool((head != np.rint(head)).any())

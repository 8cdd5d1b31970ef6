"""Progress and a live spectrum on the terminal; in a log, a line now and then."""

import logging
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, cast

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.text import Text

_BLOCKS = np.array(list(" ▁▂▃▄▅▆▇█"))
_ROWS = 10
_MARGIN = 10  # for the counts at the left
_LOG_EVERY_S = 10


class _Terminal:
    """Standard error, which may be closed at any time without harm to the run."""

    def __getattr__(self, name: str) -> object:
        return getattr(sys.stderr, name)

    def write(self, text: str) -> None:
        with suppress(OSError):
            sys.stderr.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            sys.stderr.flush()


class Display:
    def __init__(self) -> None:
        self._line, self._spectrum = "", (np.zeros(0), 0.0, 0.0, "")
        self._console = Console(file=cast(IO[str], _Terminal()))
        self._flags: dict[str, int] = {}
        self._live = Live(
            console=self._console,
            get_renderable=self._render,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._logged_at = time.monotonic()

    def show_progress(self, line: str) -> None:
        self._line = line
        if self._console.is_terminal:
            self._live.start()
        elif time.monotonic() > self._logged_at + _LOG_EVERY_S:
            self._log(logging.INFO)

    def show_flags(self, counts: Mapping[str, int]) -> None:
        is_new, self._flags = bool(counts.keys() - self._flags.keys()), dict(counts)
        if is_new and not self._console.is_terminal:
            self._log(logging.WARNING)

    def show_spectrum(self, counts: np.ndarray, low: float, high: float, unit: str) -> None:
        self._spectrum = (counts, low, high, unit)

    def close(self) -> None:
        self._live.stop()

    def _progress(self) -> str:
        """Flags come first, since a narrow terminal cuts the end off."""
        flags = ", ".join(f"{count:,} {name}" for name, count in self._flags.items())
        return f"FLAGGED: {flags}; {self._line}" if flags else self._line

    def _log(self, level: int) -> None:
        self._logged_at = time.monotonic()
        logging.getLogger(__name__).log(level, "%s", self._progress())

    def _render(self) -> Text:
        lines = [*spectrum_lines(*self._spectrum, self._console.width), self._progress()]
        return Text("\n".join(lines), no_wrap=True)


def spectrum_lines(counts: np.ndarray, low: float, high: float, unit: str, width: int) -> list[str]:
    """A histogram in text, on a logarithmic scale, with as many bins to a column as it needs."""
    if not np.any(counts >= 1):
        return []
    starts = np.arange(0, len(counts), -(-len(counts) // max(1, width - _MARGIN)))
    means = np.add.reduceat(counts, starts) / np.diff(starts, append=len(counts))
    levels = np.log1p(means.clip(0) * len(counts) / len(starts))  # the counts in a column
    steps = np.linspace(max(0, levels.min() - 1), max(levels.max(), 1), _ROWS + 1)
    eighths = np.round(8 * (levels - steps[0]) / (steps[1] - steps[0])).astype(int)
    lines = [
        f"{np.expm1(steps[row + 1]):{_MARGIN - 1}.3g}│"
        + "".join(_BLOCKS[(eighths - 8 * row).clip(0, 8)])
        for row in reversed(range(_ROWS))
    ]
    left = f"{low:.4g}"
    return [*lines, " " * _MARGIN + left + f"{high:.5g} {unit}".rjust(len(starts) - len(left))]

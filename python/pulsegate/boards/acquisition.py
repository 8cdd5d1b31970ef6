"""`acquire`: take results from a board, and keep them whatever ends the run."""

import io
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.errors import PulsegateError
from pulsegate.files.output import Checkpoints
from pulsegate.firmware.core import Core
from pulsegate.firmware.loading import WEIGHTS_FILE

from .catalogue import DEFAULT_BAUD, require
from .connection import Connection, packet_beats
from .link import Link, LinkError
from .sources import Replay, SampleSource, Sampling

Packets = dict[str, np.ndarray]
T = TypeVar("T")

SIMULATED = "simulated"
_LOST = "link lost"
_SIMULATED_TIMEOUT_S = 600
_HEARTBEAT_S = 1
_log = logging.getLogger(__name__)


class Acquisition:
    """One run of a core on a board, from reset. Use it in a ``with`` block.

    Entering checks that the board holds this core, resets it and loads the design's settings.
    Then `replay` or `sample` gives the results. Ctrl-C or a lost link ends them early without an
    exception, so that what has come can be saved; `summary` says which it was.

    Parameters
    ----------
    core : Core
        The core that the board's bitstream was built from.
    port : str
        A serial device, a pySerial URL such as ``socket://HOST:PORT``, or ``"simulated"``.
    outputs : list of str, optional
        The output ports to read; the others are discarded. All, if not given.
    baud : int, optional
        As given to `build_board`.
    timeout : float, optional
        The seconds without an answer after which the link counts as lost.
    seconds : float, optional
        How long `sample` runs, rounded up to whole records or frames. Until Ctrl-C if not given.
    adc_input : int, optional
        The ADC's input for `sample`: 1 or 2.

    Attributes
    ----------
    driver
        The core's driver, on the board.

    Examples
    --------
    >>> with Acquisition(core, "/dev/ttyUSB0") as board:
    ...     board.driver.set(threshold=40)
    ...     beats = [packets["results"] for packets in board.replay([{"samples": codes}])]
    """

    def __init__(
        self,
        core: Core,
        port: str,
        *,
        outputs: Sequence[str] | None = None,
        baud: int = DEFAULT_BAUD,
        timeout: float = 5,
        seconds: float | None = None,
        adc_input: int = 1,
    ) -> None:
        if adc_input not in (1, 2):
            raise PulsegateError(f"--adc-input is 1 or 2, not {adc_input}")
        for name, value in (("seconds", seconds), ("timeout", timeout)):
            if value is not None and value <= 0:
                raise PulsegateError(f"--{name} must be above 0, not {value:g}")
        require("serial", "rich")
        self._core, self._port, self._baud, self._timeout = core, port, baud, timeout
        self._seconds, self._adc_input = seconds, adc_input
        self._kept = core.outputs if outputs is None else list(map(core.stream, outputs))
        self._received = dict.fromkeys(self._kept, 0)
        self._interrupts, self._ended, self._has_results = 0, "complete", False
        self._source: SampleSource | None = None
        self._checkpoints: Checkpoints | None = None

    def __enter__(self) -> Self:
        from .display import Display

        with ExitStack() as stack:
            port, timeout = self._port, self._timeout
            if port == SIMULATED:
                from .simulation import SimulatedBoard

                port = stack.enter_context(SimulatedBoard(self._core)).port
                timeout = _SIMULATED_TIMEOUT_S
            self._link = Link(port, self._baud, timeout)
            stack.callback(self._link.close)
            try:
                self._link.greet()
            except LinkError as error:
                serial, tcp = f"built for {self._baud} baud", "its server running and free"
                raise PulsegateError(
                    f"{error}: is the bitstream loaded, and {tcp if '://' in port else serial}?"
                ) from error
            self.connection = Connection(self._core, self._link, self._kept)
            self.driver: Any = self.connection.driver
            self._load_weights()
            self.driver.load()
            self._display = Display()
            stack.callback(self._display.close)
            self._stack = stack.pop_all()
        return self

    def _load_weights(self) -> None:
        """The bitstream may be that of another design with the same ID, so these always go."""
        for name, content in self._core.host_files.items():
            if name.endswith(WEIGHTS_FILE):
                network = name.removesuffix(WEIGHTS_FILE).removesuffix("_")
                try:
                    self.driver.load_weights(
                        np.load(io.BytesIO(content)), **{"network": network} if network else {}
                    )
                except (ValueError, RuntimeError) as error:
                    raise PulsegateError(f"the board did not take the weights: {error}") from error

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def replay(
        self, chunks: Iterable[Mapping[str, ArrayLike]], samples: int | None = None
    ) -> Iterator[Packets]:
        """Play a recording through the core, and check every result against the emulator.

        Parameters
        ----------
        chunks : iterable of dict
            The recording in pieces of any length: the codes for each input port, by its name.
            A piece may name settings too, which are written when the codes before it have gone.
        samples : int, optional
            Their total, for the progress line.

        Yields
        ------
        dict
            For each output port, the beats of whole packets. Nothing is dropped.
        """
        return self.run(Replay(self.connection, chunks, samples))

    def sample(
        self, period_s: float, *, signed: bool | None = None, item: int | None = None
    ) -> Iterator[Packets]:
        """Feed the core from the board's ADC.

        Parameters
        ----------
        period_s : float
            The time between samples: 8 ns times a power of two. The board averages so many.
        signed : bool, optional
            Codes from -8192 to 8191, or else from 0 to 16383. By default they have the sign of
            the core's input, and are signed if that states none.
        item : int, optional
            The samples in a record or frame, if a setting has changed that.

        Yields
        ------
        dict
            For each output port, the beats of whole packets. Those dropped are counted. If none
            comes for a second the arrays are empty, so that counters can be read in time.
        """
        return self.run(
            Sampling(self.connection, period_s, signed, item, self._seconds, self._adc_input)
        )

    def saving(self) -> Checkpoints:
        """For a ``with`` block in which pulsegate's result files are saved every 10 seconds."""
        self._checkpoints = Checkpoints()
        return self._checkpoints

    def ask(self, question: Callable[[Any], T]) -> T | None:
        """What `question` makes of the driver, or None if the link is lost."""
        try:
            return None if self._ended.startswith(_LOST) else question(self.driver)
        except LinkError as error:
            self._ended = f"{_LOST}: {error}"
            return None

    @property
    def samples(self) -> int:
        """The beats given to the core so far."""
        return self._source.samples if self._source else 0

    def show_spectrum(self, counts: np.ndarray, low: float, high: float, unit: str) -> None:
        """Draw these bins, from `low` to `high`, above the progress line on a terminal."""
        self._display.show_spectrum(counts, low, high, unit)

    def show_flags(self, counts: Mapping[str, int]) -> None:
        """Put in the progress line how many results have had each flag."""
        self._display.show_flags(counts)

    @property
    def summary(self) -> dict[str, object]:
        """How the run ended, and what was lost. `passed` is false if it cannot be relied on."""
        replayed, lost = isinstance(self._source, Replay), self.connection.status.adc_lost
        ended_well = self._ended == "complete" or (self._ended == "interrupted" and not replayed)
        return {
            "board": self.connection.board.name + f" ({SIMULATED})" * (self._port == SIMULATED),
            "source": "replay, checked against the emulator" if replayed else "ADC",
            "ended": self._ended,
            "packets_received": sum(self._received.values()),
            "packets_lost": self._lost("dropped") + self._lost("sent"),
            "samples_lost": lost,
            "link_retries": self._link.retries,
            **(self._checkpoints.summary if self._checkpoints else {}),
            "passed": ended_well and not lost,
        }

    def run(self, source: SampleSource) -> Iterator[Packets]:
        """What any source of samples gives, until it is finished or the run is ended."""
        if self._source is not None:
            raise PulsegateError("an acquisition runs once: start another")
        self._source = source
        self._catch_interrupts()
        yielded_at = time.monotonic()
        try:
            while not self._ended.startswith(_LOST):
                if self._interrupts and self._ended == "complete":
                    self._ended = "interrupted"
                    source.stop()
                packets = source.step()
                for port in self._kept:
                    self._received[port] += len(packets[port.name]) // packet_beats(port)
                self._display.show_progress(self._progress(source))
                self._has_results |= (came := any(map(len, packets.values())))
                if came or time.monotonic() > yielded_at + _HEARTBEAT_S:
                    yield packets
                    yielded_at = time.monotonic()
                    if self._checkpoints and self._has_results:
                        self._checkpoints.reach()
                if (self._interrupts > 1 and self._ended != "complete") or source.is_finished():
                    break
        except LinkError as error:
            self._ended = f"{_LOST}: {error}"
        self._conclude()

    def _catch_interrupts(self) -> None:
        """The first stops the samples, the second the reading, and the third is not caught."""

        def count(number: int, _: object) -> None:
            # A terminal that closes may hang up several times.
            self._interrupts += number != signal.SIGHUP or not self._interrupts
            if self._interrupts > 2:
                raise KeyboardInterrupt

        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    self._stack.callback(signal.signal, number, signal.signal(number, count))

    def _lost(self, counter: str) -> int:
        """Packets that a packet FIFO has `dropped`, or has `sent` and the host has not received."""
        counters = self.connection.status.counters
        return sum(
            (counters[name] - (received if counter == "sent" else 0)) % 2**32
            for port, received in self._received.items()
            if (name := f"{port.name}_{counter}") in counters
        )

    def _progress(self, source: SampleSource) -> str:
        share = f" ({source.samples / source.total:.0%})" if source.total else ""
        packets = f"{sum(self._received.values()):,} packets, {self._lost('dropped'):,} dropped, "
        packets *= bool(self._kept)
        return f"{source.samples:,} samples{share}, {packets}{self._link.retries:,} retries"

    def _conclude(self) -> None:
        self._display.close()
        if not self._has_results:
            raise PulsegateError(f"no result had come when the run ended ({self._ended})")
        if self._ended != "complete":
            _log.warning("%s; the results up to then are kept", self._ended)
        if dropped := self._lost("dropped"):
            _log.warning("the link was too slow for %s packets, which were dropped", f"{dropped:,}")
        if lost := self.connection.status.adc_lost:
            _log.warning("the core refused %s samples, so its results have gaps", f"{lost:,}")

"""What is fed to a core in a simulation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.firmware.beats import from_limbs, limb_count, limbs
from pulsegate.firmware.core import Core, Stream, Word
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.headers import is_own
from pulsegate.firmware.triggering import derandomisers, event_kernels

Last = int | np.ndarray | None  # TLAST on every Nth beat, where an array is true, or nowhere

_LONG_ITEM_SAMPLES = 100_000
_FEWEST_BEATS = 128
_BURSTY_BEATS = 16_384
_RUN_BEATS = 64


@dataclass(frozen=True)
class Stimulus:
    """What a core is fed in a simulation.

    Parameters
    ----------
    inputs : dict of array_like
        The integer codes for each input port, by name.
    last : int or array of bool, optional
        TLAST: on every so many beats, or for each beat.
    settings : dict of int, optional
        Those that differ from the core's own.
    """

    inputs: Mapping[str, ArrayLike]
    last: Last = None
    settings: Mapping[str, int] = field(default_factory=dict)

    def beats(self, port: str) -> np.ndarray:
        return np.asarray(self.inputs[port]).reshape(-1)

    def lossless(self, core: Core) -> "Stimulus":
        """With the core told to wait for a slow host, so that timing cannot change its results."""
        waits = {r.name: 1 for r in core.registers if r.setting and r.name.endswith("_lossless")}
        return replace(self, settings={**self.settings, **waits})

    def terminated(self, core: Core) -> "Stimulus":
        """With TLAST on the final beat, where cocotbext-axi always puts one."""
        framed = [port for port in core.inputs if port.framed]
        if not framed:
            return self
        flags = last_flags(self.last, len(self.beats(framed[0].name))).copy()
        flags[-1:] = True
        return replace(self, last=flags)

    def items(self, core: Core) -> int:
        """The whole records or frames in it."""
        return min(len(self.beats(port.name)) // item_beats(core, port) for port in core.inputs)

    def first(self, core: Core, items: int, skipped: int = 0) -> "Stimulus":
        def part(beats: np.ndarray, each: int) -> np.ndarray:
            return beats[skipped * each : (skipped + items) * each]

        inputs = {p.name: part(self.beats(p.name), item_beats(core, p)) for p in core.inputs}
        if not isinstance(self.last, np.ndarray):
            return replace(self, inputs=inputs)
        return replace(self, inputs=inputs, last=part(self.last.ravel(), _framed_beats(core)))


def random_stimulus(core: Core, items: int, seed: int = 0) -> Stimulus:
    """Records or frames of uniformly random codes."""
    return _drawn(core, items, seed, _uniform)


def varied_stimulus(core: Core, items: int, seed: int = 0) -> Stimulus:
    """Random codes of every magnitude, with extremes and runs of one code among them."""
    return _drawn(core, items, seed, _varied)


def random_beats(port: Stream, count: int) -> np.ndarray:
    return _drawn_beats(np.random.default_rng(0), port, count, _uniform)


def _drawn(core: Core, items: int, seed: int, draw: Callable[..., np.ndarray]) -> Stimulus:
    random = np.random.default_rng(seed)
    inputs = {
        p.name: _drawn_beats(random, p, items * item_beats(core, p), draw) for p in core.inputs
    }
    return Stimulus(inputs, _framed_beats(core))


def _drawn_beats(
    random: np.random.Generator, port: Stream, count: int, draw: Callable[..., np.ndarray]
) -> np.ndarray:
    word = port.word if limb_count(port) == 1 else Word(64, signed=True)
    columns = [draw(random, word, count) for _ in range(limb_count(port))]
    return from_limbs(port, np.column_stack(columns))


def _uniform(random: np.random.Generator, word: Word, count: int) -> np.ndarray:
    if word.bits == 64:
        word = Word(64, signed=True)  # the same bits, in an int64
    return random.integers(word.low, word.high, count, endpoint=True)


def _varied(random: np.random.Generator, word: Word, count: int) -> np.ndarray:
    codes, extremes = (
        _uniform(random, word, count),
        [word.low, word.high if word.high < 2**63 else -1],
    )
    codes >>= random.integers(word.bits, size=count) * (random.random(count) < 0.3)
    codes = np.where(random.random(count) < 0.1, random.choice(extremes, count), codes)
    held = np.repeat(random.random(count // _RUN_BEATS + 1) < 0.2, _RUN_BEATS)[:count]
    return np.where(held, np.repeat(codes[::_RUN_BEATS], _RUN_BEATS)[:count], codes)


def default_stimulus(core: Core) -> Stimulus:
    """Enough records or frames to count clocks by, with more beats than a FIFO can hide."""
    bursty = derandomisers(core) or has_unbuffered_bursts(core)
    return random_stimulus(core, _items(core, _BURSTY_BEATS if bursty else _FEWEST_BEATS))


def has_unbuffered_bursts(core: Core) -> bool:
    """Whether a user's kernel, such as a trigger, gives later ones work that depends on the data.

    No one stimulus then shows that the ADC is never stalled. Plumbing takes any burst.
    """
    if not core.has_own_kernels:
        return False
    noise, emulator = random_stimulus(core, _items(core, _BURSTY_BEATS)), Emulator(core)
    silence = {name: np.zeros_like(beats) for name, beats in noise.inputs.items()}
    loud, quiet = (
        emulator.run(x, last=noise.last, taps=True).streams for x in (noise.inputs, silence)
    )
    buffered = event_kernels(core)
    written = [s for k in core.kernels if is_own(k.header) and k not in buffered for s in k.outputs]
    uneven = {s for s in written if not 0 < len(loud[s.name]) == len(quiet[s.name])}
    reached = core.downstream(k for k in core.kernels if uneven.intersection(k.inputs))
    return any(k not in buffered and not str(k.header).startswith("plumbing/") for k in reached)


def _items(core: Core, beats: int) -> int:
    return 2 if core.item_samples > _LONG_ITEM_SAMPLES else max(4, beats // core.item_samples)


def item_beats(core: Core, port: Stream) -> int:
    """The beats that one record or frame takes on an input port."""
    return port.item_beats or core.item_samples


def _framed_beats(core: Core) -> int:
    """From one TLAST to the next, on the first input that has it."""
    return next((item_beats(core, port) for port in core.inputs if port.framed), core.item_samples)


def last_flags(last: Last, beats: int) -> np.ndarray:
    if last is None:
        return np.zeros(beats, bool)
    if isinstance(last, int | np.integer):
        flags = np.zeros(beats, bool)
        flags[last - 1 :: last] = True
        return flags
    return np.ascontiguousarray(last, bool).reshape(beats)


def as_codes(stream: Stream, raw: np.ndarray) -> np.ndarray:
    """Beats without the padding that they may carry above the stream's word."""
    return from_limbs(stream, limbs(raw))


def patience_clocks(core: Core) -> int:
    """A silence on every port for this long is a deadlock."""
    return max(1_000_000, int(4 * core.item_samples * core.target.clocks_per_sample))

"""Weights that load at run time: the kernels that check and spread a load, and the load itself."""

import io
from itertools import accumulate

import numpy as np

from pulsegate.errors import PulsegateError

from .core import DEFAULT_DEPTH, Core, Kernel, Register, Stream, Word
from .host.weights import WeightLoading
from .plumbing import fork

WEIGHTS_FILE = "weights.npy"
MOST_BANKS = 1023
BANK, LOAD_WORD = Word(10), Word(64, signed=True)
_BEGIN, _END, _EVERY_BANK = 1 << 16, 2 << 16, 0xFFFF  # as in hls/layers/loader.hpp
_JOB, _COUNT = Word(1 + BANK.bits), Word(32)
_PROTOCOL = (
    "To load weights, wait until `{0}loader_ready` is 1. Then write to `{0}weights_word`, turning "
    "its bit 18 over each time: 0x10000 plus the channel, each 16-bit word of a weights.npy, and "
    "0x20000 plus the channel. Channel 0xFFFF is every channel. `{0}loads_accepted` or "
    "`{0}loads_refused` then counts it. The Python driver's `load_weights` does all this. The "
    "design ID does not depend on these weights, and `{0}weights_checksum` does."
)


def sealed(words: np.ndarray, identity: int) -> np.ndarray:
    """A load: 16-bit pieces, which end in Fletcher's two sums of 32 bits.

    Those see any one or two wrong pieces, any exchange, and a load for another `identity`.
    """
    pieces = np.ascontiguousarray(words, "<i8").view("<u2")
    first = np.cumsum(pieces, dtype=np.uint64) + np.uint64(identity)
    sums = np.array([int(first[-1]) % 2**32, (int(first[:-1].sum()) + identity) % 2**32], "<u4")
    return np.r_[pieces, sums.view("<u2")]


def framed(load: np.ndarray, bank: int = _EVERY_BANK) -> np.ndarray:
    """The beats that the loader takes."""
    return np.r_[_BEGIN | bank, load.astype(np.int64), _END | bank]


def load_file(loads: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), loads)
    return file.getvalue()


class WeightLoader:
    """Serves the kernels of a core that hold weights, in the order of their words in a load."""

    def __init__(self, core: Core, banks: int = 1, prefix: str = "", in_flight: int = 0) -> None:
        """`in_flight` is how many items the first of those kernels may be ahead of the last."""
        if not 1 <= banks <= MOST_BANKS:
            raise PulsegateError(f"a core holds 1 to {MOST_BANKS} banks of weights, not {banks}")
        self.core, self.banks, self.prefix = core, banks, prefix
        self._depth = max(DEFAULT_DEPTH, in_flight + DEFAULT_DEPTH // 2)
        self._jobs: list[Stream] = []
        self._words: dict[Stream, int] = {}
        self._requests = self._dispatched = Stream(f"{prefix}load_requests", BANK)

    @property
    def load_clocks(self) -> int:
        """To send one bank's words on."""
        return sum(self._words.values()) + 8

    def holder(self, name: str, words: int) -> list[Stream]:
        """The jobs and the words for a kernel that holds so many for each bank."""
        self._jobs.append(Stream(f"{name}_jobs", _JOB, self._depth))
        return [self._jobs[-1], self.words_for(name, words)]

    def listener(self, name: str, words: int) -> list[Stream]:
        """The bank of each load, and the words, for a kernel that takes them whenever they come."""
        banks, self._dispatched = fork(self.core, self._dispatched, 2)
        self.core.kernels[-1].fork = False  # each branch takes a load before the next is sent
        return [banks, self.words_for(name, words)]

    def count_items(self, codes: Stream, beats: int) -> tuple[Stream, Stream]:
        """With one bank: the same codes, and a beat for each item."""
        name = f"{self.prefix}counted"
        outputs = Stream(name, codes.word), Stream(f"{self.prefix}items", Word(1))
        config = self.core.config(f"{name}_config", in_t=codes.word, BEATS=beats)
        codes.item_beats = beats
        self._add("item_counter", f"item_counter<{config}>", "jobs", [codes], [*outputs])
        return outputs

    def connect(self, items: Stream, identity: int, boot: np.ndarray | None) -> None:
        """`items` gives each one's bank. With no load to `boot` from, `pieces` is a port."""
        core, prefix, starts = self.core, self.prefix, [0, *accumulate(self._words.values())]
        pieces = Stream(f"{prefix}pieces", Word(18))
        if boot is not None:
            self._add_port(pieces, boot)
        config = core.config(
            f"{prefix}loader_config",
            BANKS=self.banks,
            WORDS=starts[-1] + 1,
            IDENTITY=identity,
            BOOTS=boot is not None,
            channel_t=items.word,
            start=starts,
        )
        checksum = 0 if boot is None else int(boot[-2:].view("<u4")[0])
        registers = [
            self._counter("loads_accepted", "loads of weights that are in use"),
            self._counter("loads_refused", "loads that were short, damaged or for another core"),
            Register(f"{prefix}loader_ready", Word(1), "0 while a new load would be lost", False),
            Register(f"{prefix}weights_checksum", _COUNT, "of the last load", False, checksum),
        ]
        kinds = ", ".join([config, *[LOAD_WORD.cpp] * len(self._words)])
        outputs, memory = [self._requests, *self._words], starts[-1] * LOAD_WORD.bits
        self._add("loader", f"loader<{kinds} >", "loader", [pieces], outputs, registers, memory)
        kinds = ", ".join([config, *[_JOB.cpp] * len(self._jobs)])
        strays = [self._counter("channels_unknown", "items for a bank that the core lacks")]
        inputs = [self._dispatched, items]
        self._add("dispatcher", f"dispatcher<{kinds} >", "jobs", inputs, self._jobs, strays)

    def _add_port(self, pieces: Stream, boot: np.ndarray) -> None:
        core, played = self.core, framed(boot)
        config = core.config(f"{self.prefix}boot_config", PIECES=len(played), boot=played)
        core.defaults.add(config)
        word = Register(f"{self.prefix}weights_word", Word(19), "part of a load", True, 0, True)
        memory = len(played) * pieces.word.bits
        self._add("weight_port", f"weight_port<{config}>", "loader", [], [pieces], [word], memory)
        clocks = len(played) + self.banks * self.load_clocks + 100
        core.startup_clocks = max(core.startup_clocks, clocks)
        core.driver_parts += [WeightLoading] * (WeightLoading not in core.driver_parts)
        core.notes.append(_PROTOCOL.format(self.prefix))

    def words_for(self, name: str, count: int) -> Stream:
        """The words alone, for a kernel that takes them whenever they come."""
        self._words[words := Stream(f"{name}_words", LOAD_WORD)] = count
        return words

    def _counter(self, name: str, meaning: str) -> Register:
        return Register(self.prefix + name, _COUNT, f"{meaning}, modulo 2^32", False)

    def _add(
        self,
        name: str,
        cpp_type: str,
        header: str,
        inputs: list[Stream],
        outputs: list[Stream],
        registers: list[Register] | None = None,
        memory_bits: int = 0,
    ) -> None:
        described = self.prefix + name, f"pg::{cpp_type}", f"layers/{header}.hpp"
        self.core.add(Kernel(*described, inputs, outputs, registers or (), 0, memory_bits))

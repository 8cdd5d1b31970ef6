"""A core's own C++, compiled for this CPU: bit-exact with the RTL, and far faster."""

import ctypes
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.cache import cached
from pulsegate.errors import PulsegateError

from .clang import build_key, compile_cpp, run_zig
from .core import Core, Stream, Word
from .rendering import render

_TEMPLATE = Path(__file__).parent / "templates" / "emulator.cpp.j2"
_FLAGS = [
    *("-c", "-O3", "-march=native", "-fPIC"),
    *("-mllvm", "-inline-threshold=5000"),
    *("-mllvm", "-licm-force-thread-model-single"),  # lets a kernel's state live in registers
]
_MOST_ITEMS_IN_FLIGHT = 64


class _Tap(ctypes.Structure):
    """`pg::native::tap` in hls/open/native/runtime.hpp."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("codes", "lasts")),
        *((name, ctypes.c_int64) for name in ("code_bytes", "count", "last_every", "wanted")),
        ("seen", ctypes.POINTER(ctypes.c_int64)),
        ("seen_last", ctypes.POINTER(ctypes.c_bool)),
        *(
            (name, ctypes.c_int64)
            for name in ("seen_count", "depth", "peak", "underrun", "overrun")
        ),
    )


@dataclass(frozen=True)
class Emulation:
    streams: dict[str, np.ndarray]  # the output ports and the taps, as int64 codes
    last: dict[str, np.ndarray]  # TLAST of the framed ones
    counters: dict[str, int]


class Emulator:
    """Builds the core once for each content. `run` starts from reset and is thread-safe."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self._streams, self._inputs, self._outputs = core.streams, core.inputs, core.outputs
        key = [*_structure(core), _cpu_features(), _TEMPLATE, *_FLAGS, *build_key(core.kernels)]
        self._library = ctypes.CDLL(str(cached("emulator", key, self._build) / "core.so"))
        self._library.measure.restype = ctypes.c_bool

    def _build(self, folder: Path) -> None:
        source, compiled = folder / "core.cpp", folder / "core.o"
        source.write_text(render(_TEMPLATE, core=self.core))
        compile_cpp(source, compiled, "native", _FLAGS)
        run_zig("ld.lld", "-shared", "-Bsymbolic", compiled, "-o", folder / "core.so")
        compiled.unlink()

    def run(
        self,
        inputs: Mapping[str, ArrayLike],
        *,
        last: int | ArrayLike | None = None,
        settings: Mapping[str, int] | None = None,
        taps: Iterable[str] | bool = (),
    ) -> Emulation:
        """Feed each input port its codes. `last` is TLAST: every so many beats, or for each."""
        wanted = self._streams if taps is True else [self.core.stream(n) for n in taps or ()]
        table = (_Tap * len(self._streams))()
        alive = []  # the C++ holds bare pointers into these
        for tap, stream in zip(table, self._streams, strict=True):
            if stream in self._inputs:
                alive += _connect(tap, stream, inputs[stream.name], last)
            else:
                tap.wanted = stream in wanted or stream in self._outputs
        registers = self._registers(settings or {})
        self._library.emulate(table, registers)

        streams, lasts = {}, {}
        for tap, stream in zip(table, self._streams, strict=True):
            if tap.wanted:
                streams[stream.name] = self._collect(tap.seen, tap.seen_count, np.int64)
                flags = self._collect(tap.seen_last, tap.seen_count, np.bool_)
                if stream.framed:
                    lasts[stream.name] = flags
        self._check_use(table)
        values = zip(self.core.registers, registers, strict=True)
        return Emulation(streams, lasts, {r.name: value for r, value in values if not r.setting})

    def peak_occupancy(self) -> dict[Stream, int]:
        """The most beats that each FIFO holds when items arrive back to back; see clocked.hpp."""
        table = (_Tap * len(self._streams))()
        for tap, stream in zip(table, self._streams, strict=True):
            tap.depth = stream.depth
            tap.last_every = stream.item_beats or self.core.item_samples
        most_items = ctypes.c_int64(_MOST_ITEMS_IN_FLIGHT)
        drained = self._library.measure(table, self._registers({}), most_items)
        self._check_use(table)
        if not drained:
            raise PulsegateError(f"{self.core.top} deadlocks: a FIFO outside a fork is too shallow")
        return {stream: tap.peak for tap, stream in zip(table, self._streams, strict=True)}

    def _check_use(self, table: ctypes.Array[_Tap]) -> None:
        taps = dict(zip(self._streams, table, strict=True))
        for kernel in self.core.kernels:
            faults = [
                *(f"reads {s.name} while it is empty" for s in kernel.inputs if taps[s].underrun),
                *(f"writes {s.name} twice in a step" for s in kernel.outputs if taps[s].overrun),
            ]
            if faults:
                raise PulsegateError(f"{kernel.header}: kernel {kernel.name} {faults[0]}")

    def _registers(self, settings: Mapping[str, int]) -> ctypes.Array[ctypes.c_int64]:
        known = {r.name: r for r in self.core.registers if r.setting}
        for name, value in settings.items():
            if name not in known:
                raise PulsegateError(f"{self.core.top} has no setting {name}")
            _check_range(name, known[name].word, value, value)
        values = [int(settings.get(r.name, r.value)) for r in self.core.registers]
        return (ctypes.c_int64 * len(values))(*values)

    def _collect(self, memory: "ctypes._Pointer", count: int, dtype: type) -> np.ndarray:
        values = np.ctypeslib.as_array(memory, (count,)).copy() if count else np.empty(0, dtype)
        self._library.release(memory)
        return values


def _connect(
    tap: _Tap, stream: Stream, values: ArrayLike, last: int | ArrayLike | None
) -> list[np.ndarray]:
    codes = np.asarray(values).ravel()
    if codes.dtype not in (np.uint16, np.int16) or stream.word.bits != 16:
        codes = codes.astype(np.int64)
        if codes.size and stream.word.bits < 64:
            # A port carries bits, so a code may be given signed or unsigned.
            bits = Word(stream.word.bits, signed=bool(codes.min() < 0))
            _check_range(stream.name, bits, codes.min(), codes.max())
    tap.codes, tap.code_bytes, tap.count = codes.ctypes.data, codes.itemsize, codes.size
    if last is None or not stream.framed:
        return [codes]
    if isinstance(last, int | np.integer):
        tap.last_every = int(last)
        return [codes]
    lasts = np.ascontiguousarray(last, np.bool_).reshape(codes.size)
    tap.lasts = lasts.ctypes.data
    return [codes, lasts]


def _check_range(name: str, word: Word, low: int, high: int) -> None:
    if low < word.low or high > word.high:
        outside = low if low < word.low else high
        raise PulsegateError(f"{name} takes {word.low} to {word.high}, not {outside}")


def _structure(core: Core) -> list[str]:
    """Everything that the generated source depends on, without rendering it."""
    wiring = [
        f"{k.cpp_type} {k.fork} {len(k.inputs)} {[(a.name, a.cpp) for a in k.arguments]}"
        for k in core.kernels
    ]
    return [*core.definitions.values(), *wiring, str([r.name for r in core.registers])]


def _cpu_features() -> str:
    """Machines that share a cache folder must not share code built with -march=native."""
    with Path("/proc/cpuinfo").open() as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")

"""A core's own C++, compiled for this CPU: bit-exact with the RTL, and far faster."""

import ctypes
import json
import os
import weakref
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.cache import Key, cached
from pulsegate.errors import PulsegateError

from .beats import as_beats, check_codes, check_range, limb_count
from .clang import build_key, compile_cpp, is_library, run_zig
from .core import Core, Stream
from .rendering import render

_TEMPLATE = Path(__file__).parent / "templates" / "emulator.cpp.j2"
_FLAGS = [
    *("-c", "-O3", "-march=native", "-fPIC"),
    *("-mllvm", "-inline-threshold=100000"),
    *("-mllvm", "-licm-force-thread-model-single"),  # lets a kernel's state live in registers
]
_GUARDS = [  # for a user's kernels
    *("-fsanitize=array-bounds,integer-divide-by-zero", "-fno-sanitize-recover=all"),
    "-fstrict-flex-arrays=3",  # or an array that is a struct's last member is not checked
    *("-include", "guards.hpp"),
]
_MOST_ITEMS_IN_FLIGHT = 64
_FAULTS = (
    "reads {} while it is empty: begin with `if (in.empty()) return false;`",
    "writes {} twice in a step",
    "returns false from a step that read or wrote a stream",
    "keeps returning true with no input: `step` must return false when it is starved",
    "uses an array or a RAM beyond its end",
    "divides by zero",
)


class _Tap(ctypes.Structure):
    """`pg::native::tap` in hls/open/native/runtime.hpp."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("codes", "lasts")),
        *((name, ctypes.c_int64) for name in ("code_bytes", "count", "last_every", "fed_before")),
        ("wanted", ctypes.c_int64),
        ("seen", ctypes.POINTER(ctypes.c_int64)),
        ("seen_last", ctypes.POINTER(ctypes.c_bool)),
        *((name, ctypes.c_int64) for name in ("seen_count", "depth", "kept", "peak")),
    )


class _Fault(ctypes.Structure):
    """`pg::native::fault` in hls/open/native/runtime.hpp."""

    _fields_ = (
        *((name, ctypes.c_int64) for name in ("kind", "kernel", "stream", "line")),
        ("file", ctypes.c_char_p),
    )

    def check(self, core: Core) -> None:
        if self.kind:
            kernel, stream = core.kernels[self.kernel], core.streams[self.stream]
            what = _FAULTS[self.kind - 1].format(stream.name)
            file, place = Path(os.fsdecode(self.file or b"")), Path(kernel.header).name
            if file.is_file() and file.suffix != ".cpp" and not is_library(file.resolve()):
                place = f"{file.name}:{self.line}"
            raise PulsegateError(f"{place}: kernel {kernel.name} {what}")


@dataclass(frozen=True)
class Emulation:
    streams: dict[str, np.ndarray]  # the output ports and the taps, as beats.py describes
    last: dict[str, np.ndarray]  # TLAST of the framed ones
    counters: dict[str, int]


class Emulator:
    """A core's C++, compiled for this machine: the same bits as its RTL, and far faster.

    Parameters
    ----------
    core : Core
        It is compiled once for each content, and then read from the cache.
    flags : list of str, optional
        More flags for clang.

    Examples
    --------
    >>> pulsegate.Emulator(core).run({"samples": codes}).streams["results"]
    """

    def __init__(self, core: Core, *, flags: Sequence[str] = ()) -> None:
        self.core, self._flags = core, [*_FLAGS, *_GUARDS * core.has_own_kernels, *flags]
        self.streams, self.inputs, self.outputs = core.streams, core.inputs, core.outputs
        compiler = [_cpu_features(), *self._flags, *build_key(core.headers)]
        key = [*_structure(core), _TEMPLATE, *compiler]
        self._folder = cached("emulator", key, self._build)
        self.library = ctypes.CDLL(str(self._folder / "core.so"))
        self.library.measure.restype = ctypes.c_bool
        self.library.start.restype = ctypes.c_void_p

    def _build(self, folder: Path) -> None:
        source, compiled = folder / "core.cpp", folder / "core.o"
        source.write_text(render(_TEMPLATE, core=self.core))
        compile_cpp(source, compiled, "native", self._flags)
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
        """Feed the core from reset. Threads may call this at the same time.

        Parameters
        ----------
        inputs : dict of array_like
            The integer codes for each input port, by name, or beats from `side_by_side`.
        last : int or array of bool, optional
            TLAST: on every so many beats, or for each beat.
        settings : dict of int, optional
            Those that differ from the core's own.
        taps : list of str or True, optional
            The streams inside the core to return too.

        Returns
        -------
        Emulation
            `streams` has the codes of each output and tap, `last` their TLAST, and `counters`
            the registers. `integers` reads beats of over 64 bits.
        """
        if missing := [port.name for port in self.inputs if port.name not in inputs]:
            raise PulsegateError(f"{self.core.top} needs codes for its input {missing[0]}")
        return self.start(taps).feed(inputs, last=last, settings=settings)

    def start(self, taps: Iterable[str] | bool = ()) -> "Session":
        """The core just after reset, to be fed a piece at a time.

        Parameters
        ----------
        taps : list of str or True, optional
            The streams inside the core to return too.

        Returns
        -------
        Session
            Its `feed` takes the `inputs`, `last` and `settings` of `run`, and keeps all state.
        """
        wanted = self.streams if taps is True else [self.core.stream(n) for n in taps or ()]
        return Session(self, {*wanted, *self.outputs}.difference(self.inputs))

    def peak_occupancy(self) -> tuple[dict[Stream, int], bool]:
        """The most beats that each FIFO holds when items arrive back to back; see clocked.hpp.

        With it comes whether all of them were taken in the end.
        """
        table, registers = (_Tap * len(self.streams))(), _registers(self.core)
        for tap, stream in zip(table, self.streams, strict=True):
            tap.depth, tap.kept = stream.depth, stream.kept_beats
            tap.last_every = stream.item_beats or self.core.item_samples

        def measure(folder: Path) -> None:
            fault, most_items = _Fault(), ctypes.c_int64(_MOST_ITEMS_IN_FLIGHT)
            drained = self.library.measure(table, registers, ctypes.byref(fault), most_items)
            fault.check(self.core)
            (folder / "peaks.json").write_text(json.dumps([[tap.peak for tap in table], drained]))

        key: Key = [self._folder.name, bytes(table), bytes(registers), str(_MOST_ITEMS_IN_FLIGHT)]
        peaks, drained = json.loads((cached("peaks", key, measure) / "peaks.json").read_text())
        return dict(zip(self.streams, peaks, strict=True)), drained


class Session:
    """One run of a core, for one thread. Pieces give, end to end, what the whole would."""

    def __init__(self, emulator: Emulator, wanted: Collection[Stream]) -> None:
        self._core, self._library, self._inputs = emulator.core, emulator.library, emulator.inputs
        # The C++ holds bare pointers to these three.
        self._table, self._fault = (_Tap * len(emulator.streams))(), _Fault()
        self._registers = _registers(self._core)
        self._taps = dict(zip(emulator.streams, self._table, strict=True))
        for stream in wanted:
            self._taps[stream].wanted = True
        started = self._library.start(self._table, self._registers, ctypes.byref(self._fault))
        self._machine = ctypes.c_void_p(started)
        weakref.finalize(self, self._library.stop, self._machine)

    def feed(
        self,
        inputs: Mapping[str, ArrayLike],
        *,
        last: int | ArrayLike | None = None,
        settings: Mapping[str, int] | None = None,
    ) -> Emulation:
        """The beats that these codes bring out, and the counters since reset.

        A port that is left out gets no beats, and every kernel steps at least once. `settings`
        stay until they are changed. A `last` of every so many beats counts from reset.
        """
        self._set(settings or {})
        if unknown := inputs.keys() - {port.name for port in self._inputs}:
            raise PulsegateError(f"{self._core.top} has no input {min(unknown)}")
        alive = [_connect(self._taps[p], p, inputs.get(p.name, ()), last) for p in self._inputs]
        self._library.emulate(self._machine)
        del alive

        streams, lasts = {}, {}
        for stream, tap in self._taps.items():
            tap.fed_before += tap.count
            if tap.wanted:
                count = limb_count(stream)
                seen = self._collect(tap.seen, tap.seen_count * count, np.int64)
                streams[stream.name] = seen.view(f"V{8 * count}") if count > 1 else seen
                flags = self._collect(tap.seen_last, tap.seen_count, np.bool_)
                if stream.framed:
                    lasts[stream.name] = flags
                tap.seen, tap.seen_last, tap.seen_count = None, None, 0
        self._fault.check(self._core)
        values = zip(self._core.registers, self._registers, strict=True)
        return Emulation(streams, lasts, {r.name: value for r, value in values if not r.setting})

    def _set(self, settings: Mapping[str, int]) -> None:
        known = {r.name: (at, r.word) for at, r in enumerate(self._core.registers) if r.setting}
        for name, value in settings.items():
            if name not in known:
                raise PulsegateError(f"{self._core.top} has no setting {name}")
            if value % 1:
                raise PulsegateError(f"{name} takes whole numbers, not {value}")
            check_range(name, known[name][1], value, value)
        for name, value in settings.items():
            self._registers[known[name][0]] = int(value)

    def _collect(self, memory: "ctypes._Pointer", count: int, dtype: type) -> np.ndarray:
        values = np.ctypeslib.as_array(memory, (count,)).copy() if count else np.empty(0, dtype)
        self._library.release(memory)
        return values


def _registers(core: Core) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * len(core.registers))(*(int(r.value) for r in core.registers))


def _connect(
    tap: _Tap, stream: Stream, values: ArrayLike, last: int | ArrayLike | None
) -> list[np.ndarray]:
    codes = np.asarray(values).ravel()
    spare = 8 * codes.itemsize - stream.word.bits
    usable = codes.dtype.isnative and codes.itemsize in (2, 4, 8 * limb_count(stream))
    if usable and spare > 0 and codes.dtype.kind in "iu":
        check_codes(stream, codes)
    elif not (usable and spare == 0 and codes.dtype.kind in "iuV"):
        codes = as_beats(stream, codes)
    tap.codes, tap.code_bytes, tap.count = codes.ctypes.data, codes.itemsize, codes.size
    tap.lasts, tap.last_every = None, 0
    if last is None or not stream.framed or not codes.size:
        return [codes]
    if isinstance(last, int | np.integer):
        tap.last_every = int(last)
        return [codes]
    lasts = np.ascontiguousarray(last, np.bool_).reshape(codes.size)
    tap.lasts = lasts.ctypes.data
    return [codes, lasts]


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

"""The natively compiled firmware, applied to records or to an array's frames."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np

from pulsegate.designs import Design
from pulsegate.firmware.core import Core
from pulsegate.firmware.emulator import Emulation, Emulator
from pulsegate.firmware.loading import framed
from pulsegate.firmware.packets import decode
from pulsegate.parallel import available_cores, in_order

from ..channels import channel_designs, some_channels
from ..config import Config
from ..grades import WHOLE
from ..settings import Settings
from .core import array_core, single_core
from .load import array_loads, channel_load

_FEWEST_IN_A_THREAD = 16  # channels


@dataclass(frozen=True)
class Tags:
    """The fields of some results, in physical units. The dense network gives the first four."""

    fields: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, core: Core, beats: np.ndarray) -> "Tags":
        """From the whole packets that came out of a core's `results`."""
        port = core.stream("results")
        codes = decode(port, beats)
        return cls(codes | {f.name: codes[f.name] * f.scale for f in port.fields if f.scale != 1})

    @classmethod
    def joined(cls, parts: Sequence["Tags"]) -> "Tags":
        return cls({name: np.concatenate([p[name] for p in parts]) for name in parts[0].fields})

    def __getitem__(self, name: str) -> np.ndarray:
        return self.fields[name]

    def only(self, rows: np.ndarray | slice) -> "Tags":
        return Tags({name: values[rows] for name, values in self.fields.items()})

    @property
    def score(self) -> np.ndarray:
        return self["score"]

    @property
    def good(self) -> np.ndarray:
        return self["good"].astype(bool)

    @property
    def whole(self) -> np.ndarray:
        """Good, and with no neighbour in its record."""
        return self.good & (self.fields.get("grade", WHOLE) == WHOLE)

    @property
    def flags(self) -> np.ndarray:
        return self["flags"]


class FirmwareTagger:
    """Bit-exact with the RTL. Records do not affect each other, so threads can share one."""

    def __init__(self, design: Design[Config], load: np.ndarray | None = None) -> None:
        """A `load` takes the place of the design's weights."""
        self.settings = Settings.of(design)
        self.core = single_core(design, emulation=True)
        self.emulator = Emulator(self.core)
        self._load = {}
        if not self.settings.dense:
            self._load["pieces"] = framed(channel_load(design) if load is None else load)

    def run(
        self,
        samples: np.ndarray,
        last: int | np.ndarray,
        settings: Mapping[str, int] | None = None,
        taps: bool = False,
    ) -> Emulation:
        inputs = {"samples": samples, **self._load}
        return self.emulator.run(inputs, last=last, settings=settings, taps=taps)

    def tag(self, codes: np.ndarray) -> Tags:
        return Tags.of(self.core, self.run(codes, codes.shape[1]).streams["results"])

    def streams(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        """Every stream that has a fixed number of beats a record, with a row for each record."""
        beats = self.run(codes, codes.shape[1], taps=True).streams
        return {s.name: beats[s.name].reshape(-1, s.item_beats)
                for s in self.core.streams if s.item_beats and s.name in beats}  # fmt: skip


class FirmwareArray:
    """An array's core from its reset on, with every channel loaded. Bit-exact with the RTL."""

    def __init__(self, design: Design[Config]) -> None:
        self.numbers = np.array(list(channel_designs(design)))
        self.core = array_core(design, emulation=True)
        self._session = Emulator(self.core).start()
        pieces = array_loads(design)
        each = map(framed, pieces, range(len(pieces))) if pieces.ndim == 2 else ()
        self._session.feed({"pieces": np.concatenate([*each] or [framed(pieces)])})

    def load(self, pieces: np.ndarray, channel: int) -> None:
        self._session.feed({"pieces": framed(pieces, channel)})

    def beats(self, frames: np.ndarray, last: np.ndarray | None = None) -> np.ndarray:
        """The results of the records that these frames complete."""
        return self._session.feed({"samples": frames}, last=last).streams["results"]

    def tag(self, frames: np.ndarray) -> Tags:
        return Tags.of(self.core, self.beats(frames))

    def counters(self, channel: int = 0) -> dict[str, int]:
        """The core's, with those of the channel at this place in a frame."""
        return self._session.feed({}, settings={"counted_channel": channel}).counters


class ParallelArray:
    """The same results sooner, in another order: threads take some of the channels each."""

    def __init__(self, design: Design[Config], jobs: int | None = None) -> None:
        designs = channel_designs(design)
        self.numbers = np.array(list(designs))
        count = max(min(jobs or available_cores(), len(designs) // _FEWEST_IN_A_THREAD), 1)
        self._firsts = [part[0] for part in np.array_split(np.arange(len(designs)), count)]
        self._parts = [
            FirmwareArray(some_channels(design, numbers.tolist()))
            for numbers in np.split(self.numbers, self._firsts[1:])
        ]
        self._records, self._lock = 0, Lock()  # `counters` may be called from another thread

    def tag(self, frames: np.ndarray) -> Tags:
        def of_part(index: int) -> Tags:
            part, first = self._parts[index], self._firsts[index]
            tags = part.tag(frames[:, first : first + len(part.numbers)])
            return Tags({**tags.fields, "channel": tags["channel"] + first})

        with self._lock:
            tags = Tags.joined(list(in_order(of_part, range(len(self._parts)), len(self._parts))))
        numbers = (self._records + np.arange(len(tags.flags))) % 2**32
        self._records += len(numbers)
        return Tags({**tags.fields, "record": numbers})

    def counters(self, channel: int) -> dict[str, int]:
        """Of the channel at this place in a frame."""
        index = bisect_right(self._firsts, channel) - 1
        with self._lock:
            counters = self._parts[index].counters(channel - self._firsts[index])
        return {name: count for name, count in counters.items() if name.startswith("channel_")}

"""What the emulator makes of a stimulus, and where the RTL first departs from it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.firmware.beats import integers
from pulsegate.firmware.core import Core, Stream
from pulsegate.firmware.emulator import Emulator

from .stimulus import Stimulus, as_codes

Streams = Mapping[str, np.ndarray]


class MismatchError(PulsegateError):
    """The RTL does not do what the C++ does."""


@dataclass(frozen=True)
class Expectation:
    core: Core
    streams: Streams
    last: Streams
    counters: Mapping[str, int]

    def check_streams(self, streams: Streams, last: Streams) -> None:
        """Raise for the first record that differs, and the first kernel that got it wrong."""
        stages = [s for k in self.core.kernels for s in k.outputs if s.name in self.streams]
        seen = [stream for stream in stages if stream.name in streams]
        wrong = {s: beat for s in seen if (beat := self._first_wrong(s, streams, last)) is not None}
        if wrong:
            stream = next(iter(wrong))
            if _item_beats(stream):
                located = (s for s in wrong if _item_beats(s))
                stream = min(located, key=lambda s: wrong[s] // _item_beats(s))
            self._raise(stream, wrong[stream], streams)
        # A FIFO may lag when the run ends, but only a deadlock leaves a port short.
        short = [s for s in seen if len(streams[s.name]) < len(self.streams[s.name])]
        if any(stream in self.core.outputs for stream in short):
            self._raise(short[0], len(streams[short[0].name]), streams)

    def check_counters(self, counters: Mapping[str, int]) -> None:
        for name, value in self.counters.items():
            if counters[name] != value:
                raise MismatchError(
                    f"{self.core.top}: counter {name} is {counters[name]} in RTL and {value} in C++"
                )

    def _first_wrong(self, stream: Stream, streams: Streams, last: Streams) -> int | None:
        got, wanted = streams[stream.name], self.streams[stream.name]
        common = min(len(got), len(wanted))
        differs = got[:common] != wanted[:common]
        if stream.framed:
            differs |= last[stream.name][:common] != self.last[stream.name][:common]
        if differs.any():
            return int(differs.argmax())
        return common if len(got) > common else None

    def _raise(self, stream: Stream, beat: int, streams: Streams) -> None:
        kernel = next(k for k in self.core.kernels if stream in k.outputs)
        place = f"beat {beat}"
        if size := _item_beats(stream):
            place = f"record {beat // size}, beat {beat % size}"
        got, wanted = streams[stream.name], self.streams[stream.name]
        if beat >= len(got):
            detail = f"the RTL is deadlocked after {len(got)} of {len(wanted)} beats"
        elif beat >= len(wanted):
            detail = f"the RTL gives {len(got)} beats and C++ only {len(wanted)}"
        elif got[beat] == wanted[beat]:
            detail = "TLAST differs"
        else:
            detail = "RTL {}, C++ {}".format(*integers(stream, np.array([got[beat], wanted[beat]])))
        raise MismatchError(
            f"{self.core.top}: RTL differs from C++ at {place}, in stage {kernel.name} "
            f"(stream {stream.name}): {detail}"
        )


def expect(
    core: Core, stimulus: Stimulus, *, fifos: bool = True, unchecked: Collection[str] = ()
) -> Expectation:
    """Run the emulator. `unchecked` names the streams and counters that depend on timing."""
    got = Emulator(core).run(
        {port.name: stimulus.beats(port.name) for port in core.inputs},
        last=stimulus.last,
        settings=stimulus.settings,
        taps=[fifo.name for fifo in core.fifos] if fifos else [],
    )
    streams = {
        name: as_codes(core.stream(name), beats)
        for name, beats in got.streams.items()
        if name not in unchecked
    }
    counters = {r.name: got.counters[r.name] for r in core.registers if not r.setting}
    checked = {name: value for name, value in counters.items() if name not in unchecked}
    return Expectation(core, streams, got.last, checked)


def _item_beats(stream: Stream) -> int:
    return stream.item_beats or stream.packet_beats

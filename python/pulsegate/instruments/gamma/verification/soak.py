"""Long RTL runs: whole frames at the design's pace, and a soak with stalls, settings and resets."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Stream
from pulsegate.firmware.depths import size_fifos
from pulsegate.flows.harness import Harness

from ..commands.generation import generated_inputs
from ..config import Config
from ..events import REASONS
from ..firmware.core import build_core
from ..firmware.front_end import frame_clocks
from ..firmware.lanes import lanes_of, sample_beats
from ..firmware.list_mode import events_in
from ..firmware.processor import Processor
from .cases import rough_stream

_SURELY_STARTED = 64  # beats into a frame: more than the port can hold in front of the framer


def sized_core(design: Design[Config]) -> Core:
    core = build_core(design)
    size_fifos(core)
    return core


def full_frames(design: Design[Config], frames: int = 3) -> dict[str, float]:
    """Run consecutive full frames through the RTL at the design's pace, and check every beat."""
    if frames < 1:
        raise PulsegateError("ask for one full frame or more")
    config, core, signals = design.config, sized_core(design), _generated(design)
    codes = [signals[-1 - index % len(signals)] for index in range(frames)]
    parts = list(map(Processor(config, build_core(design, emulation=True)).start(), codes))
    # An ADC is never late, so a design that is slower than its clock gets a pause after each frame.
    pause = frame_clocks(config) - config.frame_samples // config.samples_per_beat
    with Harness(core) as rtl:
        rtl.run(core.startup_clocks + 16)
        for frame in codes:
            rtl.send("samples", sample_beats(core, frame))
            rtl.flush()
            rtl.run(pause)
        clocks, stalls = rtl.accepted("samples").reshape(frames, -1), rtl.stalls("samples")
        expected = {port: np.concatenate([part[port] for part in parts]) for port in parts[0]}
        got = {port: rtl.receive(port, len(beats)) for port, beats in expected.items()}
    for port, want in expected.items():
        for beat in np.flatnonzero(got[port].data != want)[:1]:
            raise PulsegateError(
                f"{port}, beat {beat}, at clock {got[port].clocks[beat]:,}: the RTL gives "
                f"{got[port].data[beat]:#x} and the C++ {want[beat]:#x}"
            )
    latency = int((got["results"].clocks.reshape(frames, -1)[:, -1] - clocks[:, -1]).max())
    if stalls:
        raise PulsegateError(f"`samples` was stalled for {stalls:,} clocks")
    if latency > frame_clocks(config):
        raise PulsegateError(
            f"a spectrum came {latency:,} clocks after its frame, over a frame late"
        )
    samples = frames * config.frame_samples
    return {
        "frames": frames,
        "samples": samples,
        "clocks_per_sample": int(np.ptp(clocks) + 1 + pause) / samples,
        "stalled_clocks": stalls,
        "beats_equal_to_cpp": sum(map(len, expected.values())),
        "latency_clocks": latency,
    }


def soak(design: Design[Config], clocks: int, seed: int = 0) -> dict[str, int]:
    config, core, signals = design.config, sized_core(design), _generated(design)
    if config.filters:
        signals.append(rough_stream(config, config.frame_samples, np.random.default_rng(seed)))
    return soak_core(core, Processor(config, core), signals, clocks, seed)


def soak_core(
    core: Core, processor: Processor, signals: Sequence[np.ndarray], clocks: int, seed: int
) -> dict[str, int]:
    """Every packet must equal the emulator's, and be sent or counted as dropped."""
    rng, totals = np.random.default_rng(seed), Counter[str]()
    with Harness(core, seed=seed) as rtl:
        while rtl.clock < clocks:
            episode = _Episode(rtl, processor, rng, totals)
            for _ in range(rng.integers(1, 7)):
                episode.frame(signals[int(rng.integers(len(signals)))])
                if rtl.clock >= clocks:
                    break
            episode.settle()
            episode.interrupt(signals[0])
        return {"clocks": rtl.clock, **dict(sorted(totals.items()))}


def _generated(design: Design[Config]) -> list[np.ndarray]:
    return [stream.codes(slice(None)) for stream, _ in generated_inputs(design)]


class _Episode:
    """From one reset to the next."""

    def __init__(
        self, rtl: Harness, processor: Processor, rng: np.random.Generator, totals: Counter[str]
    ) -> None:
        self.rtl, self.core, self.config = rtl, rtl.core, processor.config
        self.rng, self.totals, self.lanes = rng, totals, lanes_of(rtl.core)
        samples = self.core.stream("samples")
        [framer] = (kernel for kernel in self.core.kernels if samples in kernel.inputs)
        self.registers = [register for register in framer.registers if register.name != "apply"]
        self.settings = {r.name: r.value for r in self.registers}  # which a reset restores
        self.feed, self.frames = processor.start(), 0
        self.expected: dict[str, list[np.ndarray]] = defaultdict(list)  # the beats not yet checked

    def frame(self, signal: np.ndarray, share: float = 1.0) -> None:
        """Send a frame, or a share of one. Settings written during it are for the next."""
        rtl, rng = self.rtl, self.rng
        rtl.throttle("samples", rng.choice([0, 0, 0.1, 0.4]), burst=int(rng.choice([1, 50])))
        for port in self.core.outputs:
            blocked = rng.choice([0, 0.3, 0.9, 1 if self._is_gated(port) else 0])
            rtl.throttle(port.name, blocked, burst=int(rng.choice([1, 999])))
        codes = np.roll(signal, rng.integers(len(signal)))[: self.settings["frame_samples"]]
        for name, beats in self.feed(codes, **self.settings).items():
            self.expected[name].append(beats)
        self.frames += 1
        beats = sample_beats(self.core, codes)
        beats = beats[: max(_SURELY_STARTED + 2, round(share * len(beats)))]

        cut = rng.integers(_SURELY_STARTED, len(beats) - 1)
        rtl.send("samples", beats[:cut])
        rtl.flush()
        rtl.send("samples", beats[cut:-1])
        if rng.random() < 0.7:
            self.settings = self._random_settings()
            rtl.driver.load(**self.settings)
            self.totals["settings_changes"] += 1
        rtl.send("samples", beats[-1:])
        rtl.flush()
        self._require(len(rtl.accepted("samples")) == len(beats), "samples went missing")
        for total in ("samples", "samples_in_frames" if share == 1 else "samples_cut_by_reset"):
            self.totals[total] += len(beats) * self.lanes

    def settle(self) -> None:
        """Let everything out, then hold it against the frames that went in."""
        rtl, period = self.rtl, frame_clocks(self.config)
        for port in self.core.outputs:
            rtl.throttle(port.name, 0)
        deadline = rtl.clock + (self.frames + 1) * (period + self.core.startup_clocks)
        for port in self.core.outputs:
            size = port.packet_beats or 1
            sent = packets = sum(map(len, self.expected[port.name])) // size
            dropped = 0
            while self._is_gated(port):
                counters = rtl.driver.counters()
                sent, dropped = counters[f"{port.name}_sent"], counters[f"{port.name}_dropped"]
                if sent + dropped >= packets or rtl.clock > deadline:
                    break
                rtl.run(period // 64)
            self._require(
                sent + dropped == packets,
                f"{port.name} sent {sent} and dropped {dropped} of {packets} packets",
            )
            self._check(port, beats := rtl.receive(port.name, sent * size).data)
            self.totals.update({f"{port.name}_sent": sent, f"{port.name}_dropped": dropped})
            if port.name == "events":
                reasons = events_in(beats, 1 << 35).reasons
                for bit, name in enumerate(REASONS[:3]):
                    self.totals[f"events_{name}"] += int((reasons >> bit & 1).sum())
        self.totals["frames"] += self.frames

    def interrupt(self, signal: np.ndarray) -> None:
        """Reset in mid-frame, often with the frame before it still inside the network."""
        if self.rng.random() < 0.7:
            self.frame(signal)
            self.totals["frames_before_reset"] += 1
        self.frame(signal, share=self.rng.uniform(0, 0.3))
        for port in self.core.outputs:
            self._check(port, self.rtl.receive(port.name).data)
        self.rtl.reset()
        self.totals["resets"] += 1

    def _is_gated(self, port: Stream) -> bool:
        return any(register.name == f"{port.name}_dropped" for register in self.core.registers)

    def _check(self, port: Stream, beats: np.ndarray) -> None:
        """The packets, the last perhaps cut short, are some of the emulator's, in its order."""
        size = port.packet_beats or 1
        waiting = iter(np.concatenate(self.expected.pop(port.name)).reshape(-1, size))
        for start in range(0, len(beats), size):
            packet = beats[start : start + size].tobytes()
            self._require(
                any(expected.tobytes().startswith(packet) for expected in waiting),
                f"{port.name} differs from the C++ in packet {start // size} of an episode",
            )

    def _random_settings(self) -> dict[str, int]:
        rng, adc, changed = self.rng, self.config.adc, {}
        for register in self.registers:
            name, value = register.name, register.value
            if register.word.bits == 1:
                value ^= rng.random() < (0.1 if name == "negative" else 0.5)
            elif name.endswith(("pole_zero", "threshold", "hold", "gain", "leak")):
                # With filters, a wrong decay time would leave no pulse to be measured.
                spread = 0.05 if self.config.filters else 0.5
                value = int((value + 1) * rng.uniform(1 - spread, 1 + spread))
            elif name == "known_rate":
                value = int(rng.integers(2) * rng.integers(1 << 32))
            changed[name] = min(value, register.word.high)
        longest = self.config.frame_samples // self.lanes
        beats = int(longest * (4 * _SURELY_STARTED / longest) ** rng.random() ** 2)
        baseline = np.clip(adc.baseline + rng.integers(-4, 5), adc.lowest, adc.highest)
        return changed | {"frame_samples": beats * self.lanes, "baseline": int(baseline)}

    def _require(self, holds: bool, fault: str) -> None:
        if not holds:
            raise PulsegateError(f"soak, at clock {self.rtl.clock:,}: {fault}")

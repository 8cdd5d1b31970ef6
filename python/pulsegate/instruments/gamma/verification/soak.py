"""A long RTL run with random stalls, settings and resets, which accounts for every sample."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Stream
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.emulator import Emulator
from pulsegate.flows.harness import Harness

from ..commands.generation import generated_inputs
from ..config import Config
from ..firmware.core import build_core
from ..firmware.front_end import frame_clocks, settings, startup_clocks
from ..firmware.lanes import lanes_of, sample_beats

_SURELY_STARTED = 64  # beats into a frame: more than the port can hold in front of the intake


def soak(design: Design[Config], clocks: int, seed: int = 0) -> dict[str, int]:
    core = build_core(design)
    size_fifos(core)
    signals = [stream.codes(slice(None)) for stream, _ in generated_inputs(design)]
    emulator = Emulator(build_core(design, emulation=True))
    return soak_core(core, emulator, design.config, signals, clocks, seed)


def soak_core(
    core: Core,
    emulator: Emulator,
    config: Config,
    signals: Sequence[np.ndarray],
    clocks: int,
    seed: int,
) -> dict[str, int]:
    """Every packet must equal the emulator's, and every frame be sent or counted as dropped."""
    rng, totals = np.random.default_rng(seed), Counter[str]()
    with Harness(core, seed=seed) as rtl:
        while rtl.clock < clocks:
            episode = _Episode(rtl, core, emulator, config, rng, totals)
            for _ in range(rng.integers(1, 7)):
                episode.frame(signals[int(rng.integers(len(signals)))])
                if rtl.clock >= clocks:
                    break
            episode.settle()
            episode.interrupt(signals[0])
        return {"clocks": rtl.clock, **dict(sorted(totals.items()))}


class _Episode:
    """From one reset to the next."""

    def __init__(
        self,
        rtl: Harness,
        core: Core,
        emulator: Emulator,
        config: Config,
        rng: np.random.Generator,
        totals: Counter[str],
    ) -> None:
        self.rtl, self.core, self.emulator, self.config = rtl, core, emulator, config
        self.rng, self.totals, self.lanes = rng, totals, lanes_of(core)
        self.settings = settings(config)  # which a reset restores
        self.expected: list[Mapping[str, np.ndarray]] = []  # each frame's beats on each port

    def frame(self, signal: np.ndarray, share: float = 1.0) -> None:
        """Send a frame, or a share of one. Settings written during it are for the next."""
        rtl, rng = self.rtl, self.rng
        rtl.throttle("samples", rng.choice([0, 0, 0.1, 0.4]), burst=int(rng.choice([1, 50])))
        for port in self.core.outputs:
            rtl.throttle(port.name, rng.choice([0, 0.3, 0.9, 1]), burst=int(rng.choice([1, 999])))
        codes = np.roll(signal, rng.integers(len(signal)))[: self.settings["frame_samples"]]
        emulated = {"samples": sample_beats(self.emulator.core, codes)}
        self.expected.append(self.emulator.run(emulated, settings=self.settings).streams)
        beats = sample_beats(self.core, codes)
        beats = beats[: max(_SURELY_STARTED + 2, round(share * len(beats)))]

        cut = rng.integers(_SURELY_STARTED, len(beats) - 1)
        rtl.send("samples", beats[:cut])
        rtl.flush()
        rtl.send("samples", beats[cut:-1])
        if rng.random() < 0.7:
            self.settings = self._random_settings()
            rtl.driver.load(**{k: v for k, v in self.settings.items() if k != "apply"})
            self.totals["settings_changes"] += 1
        rtl.send("samples", beats[-1:])
        rtl.flush()
        self._require(len(rtl.accepted("samples")) == len(beats), "samples went missing")
        for total in ("samples", "samples_in_frames" if share == 1 else "samples_cut_by_reset"):
            self.totals[total] += len(beats) * self.lanes

    def settle(self) -> None:
        """Let everything out, then hold it against the frames that went in."""
        rtl, frames = self.rtl, len(self.expected)
        for port in self.core.outputs:
            rtl.throttle(port.name, 0)
        period = frame_clocks(self.config)
        deadline = rtl.clock + (frames + 1) * (period + startup_clocks(self.config))
        for port in self.core.outputs:
            while True:
                counters = rtl.driver.counters()
                sent, dropped = counters[f"{port.name}_sent"], counters[f"{port.name}_dropped"]
                if sent + dropped >= frames or rtl.clock > deadline:
                    break
                rtl.run(period // 64)
            self._require(
                sent + dropped == frames,
                f"{port.name} sent {sent} and dropped {dropped} of {frames} frames",
            )
            self._check(port, rtl.receive(port.name, sent * port.packet_beats).data)
            self.totals.update({f"{port.name}_sent": sent, f"{port.name}_dropped": dropped})
        self.totals["frames"] += frames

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

    def _check(self, port: Stream, beats: np.ndarray) -> None:
        """Packets, the last perhaps cut short, are those of frames in rising order."""
        previous = -1
        for start in range(0, len(beats), port.packet_beats):
            packet = beats[start : start + port.packet_beats]
            number = int(packet[0])
            self._require(
                previous < number < len(self.expected), f"{port.name} sent frame {number}"
            )
            expected = self.expected[number][port.name][: len(packet)]
            self._require(
                np.array_equal(packet[1:], expected[1:]),  # the emulator's frame is its number 0
                f"{port.name} differs from the C++ in frame {number} after a reset",
            )
            previous = number

    def _random_settings(self) -> dict[str, int]:
        rng, adc, changed = self.rng, self.config.adc, settings(self.config)
        longest = self.config.frame_samples // self.lanes
        beats = int(longest * (4 * _SURELY_STARTED / longest) ** rng.random() ** 2)
        changed["frame_samples"] = beats * self.lanes
        changed["known_rate"] = int(rng.integers(2) * rng.integers(1 << 32))
        changed["negative"] ^= rng.random() < 0.1
        changed["baseline"] = int(
            np.clip(adc.baseline + rng.integers(-4, 5), adc.lowest, adc.highest)
        )
        for register in self.core.registers:
            if register.name.endswith(("_pole_zero", "_threshold", "_hold", "_gain")):
                value = (register.value + 1) * rng.uniform(0.5, 1.5)
                changed[register.name] = min(int(value), register.word.high)
        return changed

    def _require(self, holds: bool, fault: str) -> None:
        if not holds:
            raise PulsegateError(f"soak, at clock {self.rtl.clock:,}: {fault}")

"""An array's RTL beside its emulator, fed as by an ADC and loaded through the driver."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.batch import channel_design, channel_files
from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.flows.harness import Harness
from pulsegate.flows.simulation import Bench

from ..channels import channel_designs, shared_layout
from ..config import Config
from ..firmware.core import array_core
from ..firmware.load import array_loads, channel_load
from ..firmware.network import highest_rate
from ..firmware.tagging import FirmwareArray, Tags
from ..settings import Settings
from ..signals.records import generated_recording, sample_codes
from ..weight_files import read_weights
from .framing import require
from .reloading import CLOCKS_A_PIECE, halved_load, refuse_faulty_loads, require_one_change

_BUSY_RECORDS = 3  # back to back in each channel
_RANDOM_RECORDS = 6  # lengths, in which pulses come at random
_DRAIN_CLOCKS = 8000
_CHANNEL_COUNTERS = ("records", "missed", "live_frames")


def channel_records(
    design: Design[Config], files: Sequence[Path], channel: str | int | None, count: int, seed: int
) -> list[tuple[Design[Config], np.ndarray]]:
    """Each channel's design, and some of its records: from a folder or files, or generated."""
    designs = channel_designs(design)
    if not files:
        return [
            (own, generated_recording(own, count, seed + number, number).samples)
            for number, own in designs.items()
        ]
    files = [
        found for file in files for found in (channel_files(file) if file.is_dir() else [file])
    ]
    if not design.channels:  # one design serves them all, so the files take turns
        codes = [sample_codes(design, [file], channel, count, seed) for file in files]
        return [(design, codes[number % len(codes)]) for number in designs]
    by_design: dict[Path, list[Path]] = {
        own.folder.resolve(): [] for own in designs.values() if own.folder
    }
    for file in files:
        by_design[channel_design(design.name, file).resolve()].append(file)
    if lacking := [folder.name for folder, own in by_design.items() if not own]:
        raise PulsegateError(f"there is no recording of the channel that {lacking[0]} is for")
    return [
        (own, sample_codes(own, found, channel, count, seed))
        for own, found in zip(designs.values(), by_design.values(), strict=True)
    ]


def array_soak(design: Design[Config], clocks: int, seed: int) -> dict[str, int]:
    """The bench's scenarios over and over, in a random order."""
    rng = np.random.default_rng(seed)
    trial = ArrayTrial(design, [codes for _, codes in channel_records(design, [], None, 4, seed)])
    with Harness(trial.core, seed=seed) as rtl:
        trial.weights_load(rtl)
        start, scenarios = rtl.clock, trial.scenarios()
        while rtl.clock - start < clocks:
            trial.records = np.array([rng.permutation(own) for own in trial.records])
            scenarios[rng.integers(len(scenarios))](rtl)
        clocks, counters = rtl.clock, rtl.driver.counters()
    names = {"samples": "samples_taken", "sent": "results_sent", "dropped": "results_dropped"}
    totals = {total: counters[name] for total, name in names.items()}
    return {"clocks": clocks, **totals, "loads": counters["loads_accepted"]}


class ArrayTrial:
    """One run of the RTL. Each scenario leaves it in step with the emulator for the next."""

    def __init__(self, design: Design[Config], records: Sequence[np.ndarray]) -> None:
        """`records` holds some of each channel's, the best first."""
        self.design, self.records = design, np.array(records)  # channels x records x samples
        self.core, self.layout = array_core(design), shared_layout(design)
        self.emulator = FirmwareArray(design)
        self.channels, self.beats = len(records), self.core.stream("results").packet_beats
        self.most_on_one_frame, self._rng = 0, np.random.default_rng(0)
        self._designs, self._dropped = list(channel_designs(design).values()), 0
        # A trigger remembers its past, so the twin with other weights gets every frame too.
        self._place, self._twin = self.channels // 2, FirmwareArray(design)
        self._twin.load(halved_load(self._designs[self._place]), self._place)

    def bench(self) -> Bench:
        checks = {check.__name__: check for check in (self.weights_load, *self.scenarios())}
        return Bench("tes_array", self.core, "", checks=checks)

    def scenarios(self) -> list[Callable[[Harness], None]]:
        return [
            self.recorded_pulses_give_what_the_emulator_gives,
            self.pulses_at_random_times_stall_nothing,
            self.all_channels_trigger_together_at_their_highest_rate,
            self.a_reload_under_load_changes_one_channel_between_its_records,
            self.a_blocked_host_loses_only_what_is_counted,
            self.a_frame_that_ends_early_is_counted_and_the_next_is_right,
        ]

    def weights_load(self, rtl: Harness) -> None:
        driver: Any = rtl.driver
        try:
            driver.load_weights(array_loads(self.design))
        except ValueError as error:
            raise PulsegateError(str(error)) from error
        self._compare(rtl, self._rest(self.layout.samples + 16))  # which fills the pre-triggers

    def recorded_pulses_give_what_the_emulator_gives(self, rtl: Harness) -> None:
        # Records follow each other on the first one's baseline, each channel a little later.
        baselines = self.records[:, :, :1].astype(int)
        joined = (self.records - baselines + baselines[:, :1]).reshape(self.channels, -1)
        limits, rest = np.iinfo(self.records.dtype), self._rest(self.layout.samples)
        frames = np.vstack([joined.clip(limits.min, limits.max).T.astype(rest.dtype), rest])
        for place, column in enumerate(frames.T):
            column[:] = np.roll(column, 7 * place % self.layout.samples)
        self._compare(rtl, np.vstack([frames, rest]))

    def pulses_at_random_times_stall_nothing(self, rtl: Harness) -> None:
        """One in a record's length, or half of what the core can take if that is less."""
        samples, rest = self.layout.samples, self._rest(self.layout.samples)
        rate = min(highest_rate(self.core.target, self.layout) / 2, 1)
        frames = self._rest((_RANDOM_RECORDS + 1) * samples).astype(float)
        for column, best in zip(frames.T, self.records[:, 0], strict=True):
            pulse = best - np.linspace(float(best[0]), float(best[-1]), samples)
            count = self._rng.poisson(rate * _RANDOM_RECORDS)
            for start in self._rng.integers(_RANDOM_RECORDS * samples, size=count):
                column[start : start + samples] += pulse
        limits = np.iinfo(rest.dtype)
        self._compare(
            rtl, np.vstack([frames.clip(limits.min, limits.max).astype(rest.dtype), rest])
        )

    def all_channels_trigger_together_at_their_highest_rate(self, rtl: Harness) -> None:
        tags = self._compare(rtl, self._busy(_BUSY_RECORDS))
        self.most_on_one_frame = int(np.unique_counts(tags["frame"]).counts.max(initial=0))

    def a_reload_under_load_changes_one_channel_between_its_records(self, rtl: Harness) -> None:
        driver: Any = rtl.driver
        place, item_clocks = self._place, self._clocks(self.core.item_samples)
        own = self._designs[place]
        pieces = halved_load(own)
        # A crowded pulse's result owes nothing to the weights, so this channel's get room.
        samples, grades = self.layout.samples, read_weights(own).grades
        every = 2 + (grades.quiet_gap // samples if grades else 0)
        frames = self._busy(4 * every + CLOCKS_A_PIECE * len(pieces) // item_clocks)
        frames[np.arange(len(frames)) // samples % every > 0, place] = self.records[place, 0, 0]
        old, new = self._expected(frames)
        ours = old[:, -3] == place

        stalls = self._send(rtl, frames)
        rtl.wait_for("results", (int(np.argmax(ours)) + 1) * self.beats * ours.any())
        refuse_faulty_loads(driver, pieces, place)
        driver.load_weights(pieces, place)
        got = self._receive(rtl, len(old), stalls)
        require(np.array_equal(got[~ours], old[~ours]), "the other channels' results unchanged")
        if ours.any():
            require_one_change(got[ours], old[ours], new[ours])
        driver.load_weights(channel_load(own), place)

    def a_blocked_host_loses_only_what_is_counted(self, rtl: Harness) -> None:
        room = self.core.stream("results_kept").depth // self.beats
        frames = self._busy(room // self.channels + 2)
        expected, _ = self._expected(frames)
        rtl.throttle("results", 1)
        stalls = self._send(rtl, frames)
        rtl.flush()
        rtl.run(self._clocks(self.core.item_samples) + _DRAIN_CLOCKS)
        rtl.throttle("results", 0)
        lost = rtl.driver.get("results_dropped") - self._dropped
        self._dropped += lost
        got = self._receive(rtl, len(expected) - lost, stalls)
        require(
            lost or len(expected) <= 2 * room, "results to be dropped while the host is blocked"
        )
        require(np.array_equal(got, expected[: len(got)]), "the first results, whole and in order")

    def a_frame_that_ends_early_is_counted_and_the_next_is_right(self, rtl: Harness) -> None:
        frames, before = self._busy(1), rtl.driver.get("frames_misframed")
        last = np.zeros(frames.shape, bool)
        last[:, -1] = True
        kept = np.arange(frames.size) != 5 * self.channels + self.channels // 2 - 1
        kept |= self.channels == 1
        samples, last = frames.ravel()[kept], last.ravel()[kept]
        expected, _ = self._expected(samples, last)
        rtl.send("samples", samples, last)
        got = self._receive(rtl, len(expected), None)
        require(np.array_equal(got, expected), "the emulator's results")
        counted = rtl.driver.get("frames_misframed") - before
        require(counted == np.sum(~kept), f"frames_misframed to count it, not {counted}")

    def _expected(self, frames: np.ndarray, last: np.ndarray | None = None) -> list[np.ndarray]:
        """Rows of results with the design's weights, and with one channel's changed."""
        return [e.beats(frames, last).reshape(-1, self.beats) for e in (self.emulator, self._twin)]

    def _clocks(self, samples: int) -> int:
        return int(samples * self.core.target.clocks_per_sample)

    def _rest(self, frames: int) -> np.ndarray:
        return np.tile(self.records[:, 0, 0], (frames, 1))

    def _busy(self, count: int) -> np.ndarray:
        """Each channel's best record over and over, moved so that all trigger on one frame."""
        best, samples = self.records[:, 0], self.layout.samples
        rest = self._rest(samples + 16)
        trial = FirmwareArray(self.design).tag(np.vstack([rest, np.tile(best.T, (3, 1)), rest]))
        delays = np.array([Settings.of(own).delay for own in self._designs])[trial["channel"]]
        fired = trial["frame"] - len(rest) + delays - self.layout.presamples
        late = np.zeros(self.channels, int)
        late[trial["channel"]] = (fired - self.layout.presamples) % samples
        moved = np.array([np.roll(own, -by) for own, by in zip(best, late, strict=True)])
        return np.vstack([np.tile(moved.T, (count, 1)), rest])

    def _send(self, rtl: Harness, frames: np.ndarray) -> int:
        rtl.as_adc("samples", self.core.target.clocks_per_sample)
        rtl.send("samples", frames, self.channels)
        return rtl.stalls("samples")

    def _receive(self, rtl: Harness, packets: int, stalls: int | None) -> np.ndarray:
        rtl.flush()
        rtl.wait_for("results", packets * self.beats)
        rtl.run(_DRAIN_CLOCKS)
        got = rtl.receive("results").data
        rtl.accepted("samples")
        require(
            len(got) == packets * self.beats, f"{packets} results, not {len(got) / self.beats:g}"
        )
        require(stalls in (None, rtl.stalls("samples")), "no stall of `samples`")
        require(rtl.driver.get("results_dropped") == self._dropped, "no result to be dropped")
        return got.reshape(-1, self.beats)

    def _compare(self, rtl: Harness, frames: np.ndarray) -> Tags:
        expected, _ = self._expected(frames)
        got = self._receive(rtl, len(expected), self._send(rtl, frames))
        for row, beat in np.argwhere(got != expected)[:1]:
            where = f"beat {beat} of record {expected[row, 0]}, in channel {expected[row, -3]}"
            require(False, f"{expected[row, beat]} at {where}, not {got[row, beat]}")
        driver: Any = rtl.driver
        for place in range(self.channels):
            counters, own = self.emulator.counters(place), driver.channel_counters(place)
            wanted = {name: counters[f"channel_{name}"] for name in _CHANNEL_COUNTERS}
            require(own == wanted, f"the counters {wanted} in channel {place}, not {own}")
        return Tags.of(self.core, got)

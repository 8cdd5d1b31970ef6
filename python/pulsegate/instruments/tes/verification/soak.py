"""A long RTL run under random stalls, resets and settings, accounting for every sample."""

from dataclasses import dataclass, field

import numpy as np

from pulsegate.designs import Design
from pulsegate.firmware.depths import size_fifos
from pulsegate.flows.harness import Harness

from ..config import Config
from ..firmware.core import single_core
from ..firmware.tagging import FirmwareTagger
from ..settings import FLAGS
from ..signals.records import sample_codes
from .framing import awkward_records, joined, require

_POOL_RECORDS = 64
_PORT_BEATS = 32  # may lie between the port and the kernel that latches the settings
_LONGEST_BURST_RECORDS = 300  # of blocked results: more than the core can buffer


@dataclass
class _Spell:
    """What has been sent since the last reset."""

    starts: list[int] = field(default_factory=lambda: [0])  # each record's first beat
    scores: list[int] = field(default_factory=list)
    flags: list[int] = field(default_factory=list)
    taken: int = 0
    # Each threshold, and the beats between which it came into force.
    thresholds: list[tuple[int, int, int]] = field(default_factory=list)


def record_soak(design: Design[Config], clocks: int, seed: int = 0) -> dict[str, int]:
    core = single_core(design)
    size_fifos(core)
    with Harness(core, seed=seed) as rtl:
        return _Soak(design, rtl, seed).run(clocks)


class _Soak:
    def __init__(self, design: Design[Config], rtl: Harness, seed: int) -> None:
        self.rtl, self.rng = rtl, np.random.default_rng(seed)
        firmware = FirmwareTagger(design)
        self.settings = firmware.settings
        self.record_clocks = int(rtl.core.item_samples * design.config.target.clocks_per_sample)
        codes = sample_codes(design, [], None, _POOL_RECORDS, seed)
        awkward = awkward_records(codes[0])
        self.pool = np.vstack([codes, awkward["flat"], awkward["clipped"]])
        tags = firmware.tag(self.pool)
        self.scores = np.rint(tags.score / self.settings.score_step).astype(np.int64)
        self.flags = tags.flags
        names = ("samples", "records", "sent", "dropped", "misframed", "resets", "setting_writes")
        self.totals = dict.fromkeys(names, 0)

    def run(self, clocks: int) -> dict[str, int]:
        while self.rtl.clock < clocks:
            spell = _Spell(thresholds=[(self.settings.threshold_code, -1, -1)])
            for _ in range(self.rng.integers(1, 6)):
                if self.rtl.clock < clocks:
                    self._burst(spell, clocks - self.rtl.clock)
            self._account(spell)
            self.rtl.send("samples", *joined([*self.pool[:3]]))  # the reset finds these under way
            self.rtl.run(int(self.rng.integers(1, 4 * self.rtl.core.item_samples)))
            self.rtl.reset()
            self.rtl.accepted("samples")
            self.totals["resets"] += 1
        return {"clocks": self.rtl.clock, **self.totals}

    def _burst(self, spell: _Spell, clocks_left: int) -> None:
        rtl, rng = self.rtl, self.rng
        most = np.clip(clocks_left // self.record_clocks, 2, _LONGEST_BURST_RECORDS)
        records = [self._record(spell) for _ in range(rng.integers(most // 2, most + 1))]
        rtl.throttle("samples", rng.choice([0, 0, 0.1, 0.4]), int(rng.choice([1, 30])))
        rtl.throttle("results", rng.choice([0, 0.5, 0.99, 1]), int(rng.choice([1, 1000])))
        rtl.send("samples", *joined(records))
        while rtl.pending("samples"):
            rtl.wait_for("samples", min(rtl.pending("samples"), int(rng.integers(1, 30_000))))
            spell.taken += len(rtl.accepted("samples"))
            threshold, before = int(rng.choice(self.scores)), spell.taken
            rtl.driver.load(threshold=threshold)
            spell.taken += len(rtl.accepted("samples"))
            spell.thresholds.append((threshold, before - _PORT_BEATS, spell.taken))
            self.totals["setting_writes"] += 1

    def _record(self, spell: _Spell) -> np.ndarray:
        index, kind = self.rng.integers(len(self.pool)), self.rng.random()
        record, score, flags = self.pool[index], self.scores[index], self.flags[index]
        if kind < 0.1:
            shortest, longest = (
                (1, len(record) - 1) if kind < 0.05 else (len(record) + 1, 3 * len(record))
            )
            record = np.resize(record, self.rng.integers(shortest, longest + 1))
            score, flags = 2**32 - 1, 1 << FLAGS.index("short" if kind < 0.05 else "long")
        spell.starts.append(spell.starts[-1] + len(record))
        spell.scores.append(score)
        spell.flags.append(flags)
        return record

    def _account(self, spell: _Spell) -> None:
        rtl = self.rtl
        rtl.throttle("results", 0)
        rtl.run(6 * self.record_clocks + 4000)
        got = rtl.driver.decode("results", rtl.receive("results").data)
        numbers, sent = got["record"], len(spell.scores)
        require(bool(np.all(np.diff(numbers, prepend=-1, append=sent) > 0)), "records in order")
        flags = np.array(spell.flags)
        for name, expected in (("score", np.array(spell.scores)), ("flags", flags)):
            wrong = numbers[got[name] != expected[numbers]]
            require(not len(wrong), f"the emulator's {name} for records {wrong[:5]}")
        self._check_verdicts(spell, got)

        misframed = int(np.sum(np.diff(spell.starts) != rtl.core.item_samples))
        counts = {
            "samples_taken": spell.starts[-1],
            "records_taken": sent,
            "records_misframed": misframed,
            "results_sent": len(numbers),
            "results_dropped": sent - len(numbers),
        }
        counters = rtl.driver.counters()
        for (name, count), total in zip(
            counts.items(), ("samples", "records", "misframed", "sent", "dropped"), strict=True
        ):
            require(counters[name] == count, f"{name} = {count}, not {counters[name]}")
            self.totals[total] += count

    def _check_verdicts(self, spell: _Spell, got: dict[str, np.ndarray]) -> None:
        """Each is right for a threshold that could have been in force at its first sample."""
        threshold, earliest, latest = np.array(spell.thresholds).T
        start = np.array(spell.starts)[got["record"], None]
        possible = (earliest <= start) & (start <= np.r_[latest[1:], spell.starts[-1]])
        verdict = (got["score"][:, None] <= threshold) & (got["flags"][:, None] == 0)
        wrong = got["record"][~np.any(possible & (verdict == got["good"][:, None]), axis=1)]
        require(not len(wrong), f"verdicts by the threshold in force, for records {wrong[:5]}")

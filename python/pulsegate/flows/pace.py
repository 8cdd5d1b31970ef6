"""Count a core's clocks in RTL simulation: its sustained rate and its latency."""

import json
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from pulsegate.cache import cached
from pulsegate.firmware.core import Core

from .equivalence import assert_matches_emulator
from .expectation import expect
from .rtl import Rtl, stage_rtl
from .stimulus import Stimulus, item_beats, last_flags


@dataclass(frozen=True)
class Pace:
    clocks_per_sample: float
    latency_clocks: int | None  # None if the stimulus brought no result out
    items: int


def measure_pace(core: Core, stimulus: Stimulus, rtl: Rtl = None) -> Pace:
    """Feed two or more records or frames back to back, checking the results on the way."""
    stimulus = stimulus.lossless(core)

    def measure(folder: Path) -> None:
        (folder / "pace.json").write_text(json.dumps(asdict(_measure(core, stimulus, rtl))))

    inputs = [stimulus.beats(port.name) for port in core.inputs]
    with tempfile.TemporaryDirectory(prefix="pulsegate-") as scratch:
        stage_rtl(core, rtl, Path(scratch))
        key: list[str | bytes | Path] = [
            *(Path(__file__), *sorted(Path(scratch).iterdir())),
            *(beats.astype(np.int64).tobytes() for beats in inputs),
            last_flags(stimulus.last, len(inputs[0])).tobytes(),
            repr((sorted(stimulus.settings.items()), core.item_samples)),
        ]
        return Pace(**json.loads((cached("pace", key, measure) / "pace.json").read_text()))


def _measure(core: Core, stimulus: Stimulus, rtl: Rtl) -> Pace:
    items = stimulus.items(core)
    assert items >= 2, "a rate needs two records or frames"
    run = assert_matches_emulator(
        core, stimulus.inputs, last=stimulus.last, settings=stimulus.settings, trace=False, rtl=rtl
    )
    ends = [np.arange(1, items + 1) * item_beats(core, port) - 1 for port in core.inputs]
    entered = np.max([run.accepted[p.name][e] for p, e in zip(core.inputs, ends, strict=True)], 0)
    # The emulator says how many beats are due once each item has gone in.
    prefixes = [expect(core, stimulus.first(core, n), fifos=False) for n in range(1, items)]

    intervals, latencies = [np.diff(entered).mean()], []
    for name, beats in run.outputs.items():
        due = np.array([*(len(prefix.streams[name]) for prefix in prefixes), len(beats.data)])
        brought = np.diff(due, prepend=0)
        left = beats.clocks[due[brought > 0] - 1]
        latencies.append((left - entered[brought > 0]).tolist())
        if brought.min() == brought.max() > 0:  # FIFOs can hide a slow kernel from the input
            intervals.append(np.diff(left).mean())

    clocks_per_sample = float(max(intervals)) / core.item_samples
    # A core fed faster than it works builds a queue, which is no part of its latency.
    counted = slice(None) if clocks_per_sample <= 1.01 else slice(1)
    latency = max((clocks for port in latencies for clocks in port[counted]), default=None)
    return Pace(round(clocks_per_sample, 4), None if latency is None else max(latency, 0), items)

"""`sim` for a design with filters: the C++ against NumPy and QKeras, and the RTL against it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core
from pulsegate.firmware.depths import size_fifos
from pulsegate.flows.harness import Harness
from pulsegate.flows.simulation import Bench, emulator_bench
from pulsegate.flows.stimulus import Stimulus

from ..commands.generation import generated_inputs
from ..config import Config, filters_of
from ..events import REASONS
from ..firmware import constants as fixed
from ..firmware.core import build_core
from ..firmware.front_end import frame_clocks
from ..firmware.list_mode import events_in
from ..firmware.processor import Processor, as_beats
from ..reference.agreement import disagreement
from ..reference.processor import Reference
from ..signals.readout import Emission, Simulation
from ..signals.streams import open_stream

BENCH_FRAME = 12_000  # samples; cocotb is too slow for the design's own frames
CHECKED_SAMPLES = 1 << 21  # the reference takes twenty times as long as the firmware
_PARTS = 8  # of a rough stream


def rough_stream(config: Config, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Pulses at every rate, overloads, resets, both rails and a spell of random codes."""
    filters, readout, adc = filters_of(config), config.readout, config.adc
    assert readout
    # Whatever the design, this preamplifier resets now and then.
    trip = min(readout.reset_codes or np.inf, 1.05 * abs(filters.ceiling - adc.baseline))
    resetting = {"reset_codes": trip, "reset_samples": 4 * filters.trigger_samples}
    simulation = Simulation(readout.model_copy(update=resetting), adc, rng)
    top_kev, length = filters.full_scale_codes / readout.codes_per_kev, -(-samples // _PARTS)
    loads = rng.permutation(np.geomspace(0.02, 2, _PARTS)) / filters.typical_samples
    emission = Emission.of(np.geomspace(100, 1, 64), top_kev / 56)
    codes = np.concatenate([simulation.next(length, rate, emission).codes for rate in loads])
    spell = min(3 * filters.single_samples, length // 4)
    for fill in (adc.lowest, adc.highest, rng.integers(adc.lowest, adc.highest + 1, spell)):
        start = rng.integers(samples - spell)
        codes[start : start + spell] = fill
    return codes[:samples]


def reference_fault(processor: Processor, codes: np.ndarray) -> str | None:
    """How the firmware's events and spectrum depart from the reference's, for one frame."""
    codes = codes[: len(codes) - len(codes) % processor.lanes]
    [found], expected = processor.evidence([codes]), Reference(processor.config).frame(codes)
    spectra = found.sums.counts(), expected.sums.counts()
    return disagreement(filters_of(processor.config), expected, found.events, *spectra)


def benches(
    design: Design[Config], files: Sequence[Path], *, channel: str | None = None
) -> list[Bench]:
    """Check the C++ on the start of each stream, and return the bench that holds the RTL to it."""
    from pulsegate.network.diagnosis import check_against_qkeras

    config, processor = design.config, Processor.whole(design)
    given = [open_stream(design, file, channel) for file in files]
    streams = {
        stream.name: stream.codes(slice(CHECKED_SAMPLES))
        for stream in given or [stream for stream, _ in generated_inputs(design)]
    }
    rough = rough_stream(config, BENCH_FRAME, np.random.default_rng(0))
    inputs = []
    for name, codes in streams.items():
        if fault := reference_fault(processor, codes):
            raise PulsegateError(f"{name}, front end against NumPy: {fault}")
    for codes in (*streams.values(), rough):
        names = (f"{config.views[0].name}_scaled", "counters_scaled")
        beats = processor.start(names)(codes)
        inputs.append([beats[name] for name in names])
    check_against_qkeras(design.quantized_model, [np.stack(x) for x in zip(*inputs, strict=True)])

    core = _sized_core(design)
    codes = np.concatenate([np.resize([*streams.values()][-1], BENCH_FRAME), rough])
    settings = {"frame_samples": BENCH_FRAME, "corrected": 1, "results_lossless": 1}
    beats = {"samples": as_beats(codes, config.samples_per_beat)}
    return [emulator_bench("gamma", core, beats, settings=settings)]


def full_frames(design: Design[Config], frames: int = 3) -> dict[str, float]:
    """Run consecutive full frames through the RTL at the design's pace, and check every beat."""
    config, core = design.config, _sized_core(design)
    lanes, signals = (
        config.samples_per_beat,
        [s.codes(slice(None)) for s, _ in generated_inputs(design)],
    )
    codes = [signals[-1 - index % len(signals)] for index in range(frames)]
    expected = _expected(Processor.whole(design), codes, {})
    # An ADC is never late, so a design that is slower than its clock gets a pause after each frame.
    pause = frame_clocks(config) - config.frame_samples // lanes
    with Harness(core) as rtl:
        rtl.run(core.startup_clocks + 16)
        for frame in codes:
            rtl.send("samples", as_beats(frame, lanes))
            rtl.flush()
            rtl.run(pause)
        clocks, stalls = rtl.accepted("samples"), rtl.stalls("samples")
        finished = _check(rtl, expected)
    if stalls:
        raise PulsegateError(f"`samples` was stalled for {stalls:,} clocks")
    return {
        "frames": frames,
        "samples": frames * config.frame_samples,
        "clocks_per_sample": int(clocks[-1] - clocks[0] + 1 + pause)
        / (frames * config.frame_samples),
        "stalled_clocks": stalls,
        "beats_equal_to_cpp": sum(map(len, expected.values())),
        "latency_clocks": finished - int(clocks[-1]),
    }


def soak(design: Design[Config], clocks: int, seed: int = 0) -> dict[str, int]:
    return soak_core(_sized_core(design), Processor.whole(design), clocks, seed)


def soak_core(core: Core, processor: Processor, clocks: int, seed: int) -> dict[str, int]:
    """Rough streams under random stalls and settings, with a reset in mid-frame after each."""
    config, rng, totals = processor.config, np.random.default_rng(seed), Counter[str]()
    lanes, designed = core.stream("samples").word.bits // 16, asdict(fixed.settings(config))
    with Harness(core, seed=seed) as rtl:
        while rtl.clock < clocks:
            whole = max(lanes, processor.lanes)  # the emulator may take more samples a beat
            length = whole * int(config.frame_samples / whole * 2 ** rng.uniform(-6, -2))
            changed = {
                name: round(designed[name] * rng.uniform(0.9, 1))
                for name in ("leak", "threshold", "gain")
            }
            changed |= {name: int(rng.integers(2)) for name in ("hold_gain", "corrected")}
            *frames, cut = np.split(rough_stream(config, 3 * length, rng), 3)
            expected = _expected(processor, frames, changed)
            settings = (
                Stimulus({}, None, changed | {"frame_samples": length}).lossless(core).settings
            )
            rtl.driver.set(**settings)
            for port in (*core.inputs, *core.outputs):
                rtl.throttle(port.name, rng.choice([0, 0.1, 0.5]), burst=int(rng.choice([1, 50])))
            rtl.send("samples", as_beats(np.concatenate(frames), lanes))
            rtl.flush()
            _check(rtl, expected)
            rtl.send("samples", as_beats(cut, lanes)[: rng.integers(1, length // lanes)])
            rtl.flush()
            rtl.reset()
            reasons = events_in(expected["events"], 2 * length).reasons
            totals.update(frames=2, core_resets=1, events=len(reasons))
            totals.update(
                {
                    f"events_{name}": int((reasons >> bit & 1).sum())
                    for bit, name in enumerate(REASONS[:3])
                }
            )
        return {"clocks": rtl.clock, **totals}


def _sized_core(design: Design[Config]) -> Core:
    core = build_core(design)
    size_fifos(core)
    return core


def _expected(
    processor: Processor, frames: Sequence[np.ndarray], settings: Mapping[str, int]
) -> dict[str, np.ndarray]:
    feed = processor.start((), **settings)
    beats = [feed(codes) for codes in frames]
    return {port: np.concatenate([part[port] for part in beats]) for port in beats[0]}


def _check(rtl: Harness, expected: Mapping[str, np.ndarray]) -> int:
    """Every port gives these beats. Returns the clock of the last."""
    last = 0
    for port, want in expected.items():
        got = rtl.receive(port, len(want))
        for beat in np.flatnonzero(got.data != want)[:1]:
            raise PulsegateError(
                f"{port}, beat {beat}, at clock {got.clocks[beat]:,}: the RTL gives "
                f"{got.data[beat]:#x} and the C++ {want[beat]:#x}"
            )
        last = max(last, int(got.clocks.max(initial=0)))
    return last

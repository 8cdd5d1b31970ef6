"""Several samples a clock: the same results as one, and no stall on the densest input."""

from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Stream, Word
from pulsegate.firmware.emulator import Emulator
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.instruments.gamma import reference
from pulsegate.instruments.gamma.firmware.analyser import add_analyser, add_tallies
from pulsegate.instruments.gamma.firmware.core import PARTS, build_core
from pulsegate.instruments.gamma.firmware.front_end import (
    AnalyserFeed,
    add_front_end,
    startup_clocks,
)
from pulsegate.instruments.gamma.firmware.lanes import lanes_of, sample_beats
from pulsegate.instruments.gamma.reference.analyser import analyser
from pulsegate.instruments.gamma.signals.tuning import tuning_of
from pulsegate.instruments.gamma.verification.cases import disturbed, hard_frames, miniature
from support.spectrometer import builtin, changed, stream

TUNING = tuning_of(builtin())
CONFIG = miniature(builtin().config, 8)
FRAME = CONFIG.frame_samples
EVERY_OTHER = np.resize([5, -5], FRAME)  # too small to move the tracker
# Each of these pulses is alone in its window, and no more can be.
PULSER = lfilter([900], [1, -0.7165], np.arange(FRAME) % TUNING.analysis.window == 0).round()


def at(lanes, mhz=125, **keys):
    target = {"clock_mhz": mhz, "sample_rate_hz": lanes * mhz * 1e6}
    return changed(builtin(), target=target, **keys)


@cache
def sample_kernels(lanes=None):
    """All that works on every sample, with its streams as ports. No `lanes` is for the CPU."""
    config = CONFIG.model_copy(update={"target": at(lanes or 1).config.target})
    core = Core("sample_kernels", config.target, emulation=not lanes, item_samples=FRAME)
    core.startup_clocks, feed = startup_clocks(config), AnalyserFeed.of(core, config)
    add_front_end(core, config, TUNING, [feed])
    add_analyser(core, TUNING, feed)
    return core


@cache
def frames():
    busy = stream("Cs-137", 0.3)[:FRAME]
    signals = [EVERY_OTHER, EVERY_OTHER, PULSER, PULSER, PULSER, busy, disturbed(busy, CONFIG)]
    return np.array([*signals, *hard_frames(CONFIG).values()], np.int16)


def emulated(core, codes):
    settings = {"frame_samples": codes.shape[-1]}
    return Emulator(core).run({"samples": sample_beats(core, codes)}, settings=settings).streams


def assert_same_ports(got, expected):
    assert got.keys() - {"events"} == expected.keys()  # the widest beats have no list mode
    for name, beats in expected.items():
        np.testing.assert_array_equal(got[name], beats, name)


@pytest.mark.parametrize("lanes", [2, 4])  # the benches have one, and the RTL below has eight
@pytest.mark.slow
def test_lanes_change_no_result(lanes):
    for codes in (frames(), frames()[:, :lanes], frames()[:, : 57 * lanes]):
        assert_same_ports(emulated(sample_kernels(lanes), codes), emulated(sample_kernels(), codes))


@pytest.mark.slow
def test_a_frame_leaves_nothing_behind_for_the_next():
    for length in (3, 1001, FRAME - 7):
        codes = frames()[::-1, :length]
        alone = [emulated(sample_kernels(), frame) for frame in codes]
        for name, beats in emulated(sample_kernels(), codes).items():
            rows = np.array([streams[name] for streams in alone])
            numbered = name == "counter_values"
            np.testing.assert_array_equal(
                beats.reshape(rows.shape)[:, numbered:], rows[:, numbered:]
            )


@pytest.mark.slow
def test_rtl_at_eight_a_clock_counts_the_densest_input_with_no_stall():
    core = sample_kernels(8)
    assert lanes_of(core) == 8
    run = assert_matches_emulator(
        core,
        {"samples": sample_beats(core, frames())},
        trace=False,
        optimise=False,
        prepare=lambda rtl: rtl.as_adc("samples"),
    )
    assert run.stalls["samples"] == 0
    got = {name: port.data for name, port in run.outputs.items()}
    assert_same_ports(got, emulated(sample_kernels(), frames()))

    # The input was the worst case: a segment on every other sample, and all in one bin.
    raw = reference.histograms(EVERY_OTHER, CONFIG, TUNING.tracking)[0]
    assert raw.segments == FRAME // 2 == raw.out_of_range + raw.saturated + raw.matrix.max()
    assert raw.saturated > FRAME // 4
    np.testing.assert_array_equal(got["raw_bins"][: raw.matrix.size], raw.matrix.ravel())
    assert raw.saturated in got["counter_values"][:22]
    assert analyser(frames()[2], CONFIG, TUNING).counts.sum() > FRAME / TUNING.analysis.window


def test_the_500_ms_design_is_the_default_with_another_target():
    fast = builtin("gamma-500msps")
    assert fast.folder == builtin().folder
    assert lanes_of(build_core(fast)) == 4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: build_core(at(16)), "at most 8 samples a clock"),
        (lambda: build_core(at(8, mhz=250)), "closes at up to 175 MHz"),
        (lambda: build_core(at(4, frame_samples=2_000_002)), "must be a multiple of 4"),
        (lambda: PARTS["front-end"](at(8, frame_samples=160_000)), "reading out its matrix"),
        (lambda: PARTS["segmenter"](at(2)), "takes one sample a clock"),
    ],
)
def test_what_lanes_cannot_do_is_refused(make, message):
    with pytest.raises(PulsegateError, match=message):
        make()


@pytest.mark.slow
def test_a_tally_stops_at_one_limit_however_its_ticks_are_shared():
    core, heavy, ticks = Core("tallies"), 100_000, 50_000
    streams = [Stream(f"ticks_{number}", Word(30)) for number in range(2)]
    add_tallies(core, "bins", streams, 4, squares=True)
    # Bin 1 would wrap twice in each sum, and bin 2 has a single tick.
    beats = np.r_[np.full(2 * ticks, 1 | heavy << 10), 2 | 64 << 10] | 1 << 28
    for cut in (0, 3, ticks):
        shares = [np.r_[share, 1 << 29] for share in np.split(beats, [cut])]
        bins = Emulator(core).run({"ticks_0": shares[0], "ticks_1": shares[1]}).streams["bins"]
        assert bins.tolist() == [0, 2**30 << 32 | 2**30, 32 << 32 | 64, 0]

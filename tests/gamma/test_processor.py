from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from pulsegate.errors import PulsegateError
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.packets import decode
from pulsegate.flows.harness import Harness
from pulsegate.flows.hls_project import write_hls_project
from pulsegate.flows.stimulus import Stimulus
from pulsegate.instruments.gamma.firmware.frames import flags_in, frames_in
from pulsegate.instruments.gamma.firmware.lanes import as_beats
from pulsegate.instruments.gamma.firmware.processor import Processor
from pulsegate.instruments.gamma.firmware.processor_core import build_core, front_end_core
from pulsegate.instruments.gamma.reference.agreement import disagreement
from pulsegate.instruments.gamma.reference.processor import Reference
from pulsegate.instruments.gamma.signals.readouts import SETUPS
from pulsegate.instruments.gamma.verification.cases import rough_stream
from pulsegate.instruments.gamma.verification.soak import soak_core
from support.c_simulation import run_test_bench
from support.hpge import LINES, front_end, net, pieces, with_filters
from support.spectrometer import builtin, changed

HPGE, LABR3 = builtin("gamma-hpge").config, builtin("gamma-labr3").config
SHORT = LABR3.filters.model_dump() | {"shortest_samples": 2}
# A reset preamplifier at four samples a clock, with all the parts that a design may have.
RESETTING = with_filters(
    "gamma-hpge",
    {
        "target": {"sample_rate_hz": 4e8},
        "frame_samples": 800_000,
        "readout": SETUPS["hpge-reset"].readout,
    },
    decay_samples=None,
    track_decay=False,
    leakage_codes=0.002,
    baseline_smoothing_samples=8,
    resets=True,
    ceiling=53_400,
    held_line={"height_codes": 1324, "fwhm_codes": 2.6, "share": 0.25},
    slow_samples=20,
    slow_threshold_codes=4,
    tail_slope=0.001,
    tail_limit_codes=10,
    light_samples=4,
    light_is_current=True,
    sections=[
        {"length": 32, "memory": 2, "gain": 1e-6},
        {"delay": 3, "length": 5, "gain": -2.6e-5},
    ],
).config


def summed(processor, stream, **settings):
    """The classical spectrum, its variance and the truth, without the first piece."""
    found = list(processor.evidence((piece.codes for piece in stream), **settings))[1:]
    edges, truth = processor.config.edges_kev, 0
    for piece, frame in zip(stream[1:], found, strict=True):
        live = frame.counters["live_samples"] / len(piece.codes)
        truth += live * np.histogram(piece.energies_kev, edges)[0]
    return sum(f.sums.counts() for f in found), sum(f.sums.variance for f in found), truth, found


def pulser(samples, spacing):
    """Equal pulses for gamma-labr3."""
    charge = np.where(np.arange(samples) % spacing == 0, 2000.0, 0)
    tails = lfilter([1], [1, -np.exp(-1 / LABR3.filters.decay_samples)], charge)
    return np.rint(LABR3.adc.baseline - tails).astype(np.uint16)


def width_kev(found, config, line):
    kev = (
        np.concatenate([f.events.channel[f.events.reasons == 0] for f in found])
        * config.kev_per_bin
    )
    return 1.75 * np.subtract(*np.quantile(kev[np.abs(kev - line) < 5], [0.75, 0.25]))


@pytest.mark.parametrize(
    ("config", "detector", "cps"),
    [(HPGE, "hpge", 4e5), (LABR3, "labr3", 1e7), (RESETTING, "hpge-reset", 6e5)],
    ids=["hpge", "labr3", "reset"],
)
def test_it_agrees_with_the_float_reference_and_a_wrong_weight_or_pair_would_not(
    config, detector, cps
):
    [piece] = pieces(detector, cps, [2_400_000])
    [found], expected = (
        Processor.front_end(config).evidence([piece.codes]),
        Reference(config).frame(piece.codes),
    )

    def fault(counts, events=found.events):
        return disagreement(config.filters, expected, events, counts, expected.sums.counts())

    assert fault(found.sums.counts()) is None
    assert "around channel" in fault(1.04 * found.sums.counts())
    assert "around channel" in fault(found.sums.weights - found.sums.pairs / 2)
    assert "events differ" in fault(
        found.sums.counts(), replace(found.events, channel=1.02 * found.events.channel)
    )
    _, ours, theirs = np.intersect1d(found.events.start, expected.events.start, return_indices=True)
    for name, allowed in ("time", 0.07), ("tail_ratio", 0.003), ("weight", 0.1):
        gaps = getattr(found.events, name)[ours] - getattr(expected.events, name)[theirs]
        assert np.quantile(np.abs(gaps), 0.8) < allowed, name


@pytest.mark.slow
def test_rtl_at_four_samples_a_clock_equals_the_cpp_at_one_under_stalls_resets_and_overloads():
    core, slow = front_end_core(RESETTING), changed(replace(builtin(), config=RESETTING), target={})
    size_fifos(core)
    emulated = Processor(slow.config, front_end_core(slow.config))
    signals = [rough_stream(RESETTING, RESETTING.frame_samples, np.random.default_rng(0))]
    totals = soak_core(core, emulated, signals, 1_500_000, seed=0)
    assert min(totals[f"events_{name}"] for name in ("clipped", "reset", "no_headroom")) > 0
    assert totals["resets"] > 1


@pytest.mark.slow
def test_at_eight_samples_a_clock_the_densest_pulses_and_a_blocked_host_lose_nothing_uncounted():
    design = changed(builtin("gamma-labr3"), target={"clock_mhz": 62.5, "sample_rate_hz": 5e8})
    core, config, frame = build_core(design), design.config, design.config.frame_samples
    size_fifos(core)
    spacing = config.filters.shortest_samples + config.filters.gap_samples
    frames = [rough_stream(config, frame, np.random.default_rng(0)), *[pulser(frame, spacing)] * 3]
    slow = changed(design, target={})
    feed = Processor(slow.config, build_core(slow)).start()
    expected = [feed(codes) for codes in frames]
    with Harness(core) as rtl:
        rtl.as_adc("samples")
        rtl.throttle("results", 1)
        rtl.send("samples", as_beats(np.concatenate(frames), 8))
        rtl.wait_for("samples", 5 * frame // 16)  # half-way through the third frame
        rtl.throttle("results", 0)
        kept = np.concatenate([expected[number]["results"] for number in (0, 2, 3)])
        np.testing.assert_array_equal(rtl.receive("results", len(kept)).data, kept)
        # So many events are more than their port can send.
        events, sent = (
            np.concatenate([beats["events"] for beats in expected]),
            rtl.receive("events").data,
        )
        np.testing.assert_array_equal(sent[:2000], events[:2000])
        assert len(sent) + 2 * rtl.driver.get("events_dropped") == len(events)
        assert (rtl.stalls("samples"), rtl.driver.get("results_dropped")) == (0, 1)

    packet = decode(core.stream("results"), expected[-1]["results"])
    assert (
        packet["counted"]
        == len(expected[-1]["events"]) / 2
        == pytest.approx(frame / spacing, abs=2)
    )
    [found] = frames_in(config, None, packet)
    assert "saturated" in found.flags
    assert packet["saturated"] > 0.99 * packet["counted"]
    assert found.counts.max() > 60_000


def test_at_500_kcps_areas_are_right_and_sum_peaks_are_gone():
    counts, _, truth, found = summed(
        front_end("gamma-hpge"), pieces("hpge", 5e5, [10**5, 12 * 10**6])
    )
    for line in LINES:
        assert net(counts, HPGE, line, 3) == pytest.approx(net(truth, HPGE, line, 3), rel=0.025)
    piled, left = (
        sum(net(x, HPGE, kev, 3) for kev in (244, 784, 1994))
        for x in (found[0].sums.weights, counts)
    )
    assert abs(left) < 0.15 * piled > 80
    assert width_kev(found, HPGE, 662) < 1.3


def test_a_pulsed_beam_and_a_changing_rate_keep_their_counts():
    stream = pieces("labr3", [1e7, 0, 2e5, 5e6] * 6, [400_000] * 24)
    counts, _, truth, _ = summed(front_end("gamma-labr3"), stream)
    assert net(counts, LABR3, 662, 25) == pytest.approx(net(truth, LABR3, 662, 25), rel=0.03)


def test_sigma_is_the_scatter_of_counts_also_at_a_few_counts_a_frame():
    for cps, samples in (8e6, 80_000), (1e5, 16_000):
        stream = pieces("labr3", cps, [samples] * 241)
        *_, found = summed(front_end("gamma-labr3"), stream)
        counts = np.array([f.sums.counts()[200:480].sum() for f in found])
        variance = np.mean([f.sums.variance[200:480].sum() for f in found])
        assert counts.std() / np.sqrt(variance) == pytest.approx(1, abs=0.15)
        assert counts.mean() == pytest.approx(cps * samples * 2e-9 * 0.43, rel=0.02, abs=0.2)


def test_resets_leave_the_live_time_and_take_no_more_of_the_large_pulses():
    stream = pieces("hpge-reset", 3e5, [10**5, 12 * 10**6], lines={122: 0.5, 1332: 0.5})
    counts, _, truth, [frame] = summed(Processor.front_end(RESETTING), stream, hold_gain=0)
    assert frame.counters["resets"] == pytest.approx(36_000 * 1454 / 58_000, rel=0.05)
    assert 0.8 < frame.counters["live_samples"] / frame.counters["samples"] < 0.9
    for line in 122, 1332:
        assert net(counts, HPGE, line, 3) == pytest.approx(net(truth, HPGE, line, 3), rel=0.015)


def test_an_overload_leaves_the_live_time():
    stream = pieces("hpge", 1e5, [10**5, 4 * 10**6])
    stream[1].codes[10**6 : 2 * 10**6] = 65_535
    counts, _, _, [frame] = summed(front_end("gamma-hpge"), stream)
    assert frame.counters["live_samples"] == pytest.approx(3e6, abs=200)
    assert counts.sum() / frame.counters["live_samples"] == pytest.approx(1e-3, rel=0.05)


def test_the_decay_time_is_tracked():
    stream = pieces("hpge", 3e5, [8 * 10**6, 10**6], decay_samples=4700)
    *_, found = summed(front_end("gamma-hpge"), stream)
    assert 2**28 / found[0].counters["leak_in_use"] == pytest.approx(4700, rel=0.005)
    assert width_kev(found, HPGE, 662) < 1.4


@pytest.mark.parametrize(("hold_gain", "kev"), [(1, 1332), (0, 1332 * 1.0015)])
def test_the_gain_is_held_on_a_line(hold_gain, kev):
    stream = pieces("hpge-reset", 5e5, [2 * 10**6] * 2, codes_per_kev=2 * 1.0015)
    counts, *_ = summed(Processor.front_end(RESETTING), stream, hold_gain=hold_gain)
    near = slice(6630, 6700)
    assert np.average(HPGE.edges_kev[near] + 0.1, weights=counts[near]) == pytest.approx(
        kev, abs=0.2
    )


@pytest.mark.parametrize(
    ("flag", "detector", "options"),
    [
        ("rate_too_high", "labr3", {"cps": 6e7}),
        ("overloaded", "hpge", {"cps": 2e6}),
        ("decay_out_of_range", "hpge", {"cps": 5e5, "decay_samples": 3500}),
    ],
)
def test_what_the_core_cannot_follow_is_flagged(flag, detector, options):
    stream = pieces(detector, lengths=[3 * 10**6, 10**5], **options)
    assert flag in flags_in(summed(front_end(f"gamma-{detector}"), stream)[3][0].counters)


def test_a_step_of_the_gain_that_takes_the_held_line_out_of_reach_is_flagged():
    stream = [
        pieces("hpge-reset", 3e5, [800_000], codes_per_kev=gain)[0] for gain in (2, 2.04, 2.04)
    ]
    found = Processor.front_end(RESETTING).evidence(piece.codes for piece in stream)
    assert ["gain_lost" in flags_in(frame.counters) for frame in found] == [False, True, True]


def test_triples_are_put_back():
    [_, piece] = stream = pieces("labr3", 2.5e7, [10**5, 4 * 10**6])
    counts, _, truth, _ = summed(front_end("gamma-labr3"), stream)
    # With pairs alone a third of the counts would be misplaced.
    assert np.abs((counts - truth).reshape(8, -1).sum(axis=1)).sum() < 0.05 * len(piece.times)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"filters": SHORT}, "shortest_samples: with 4 samples a clock, it must be at least 4"),
        ({"target": {"sample_rate_hz": 1.6e9}}, "at most 8 samples a clock"),
        ({"frame_samples": 2_500_002}, "a multiple of 4"),
        ({"frame_samples": 20_000}, "lengthen the frame"),
    ],
)
def test_a_pace_that_the_core_cannot_keep_is_refused(keys, words):
    with pytest.raises(PulsegateError, match=words):
        build_core(changed(builtin("gamma-labr3"), **keys))


@pytest.mark.slow
def test_amds_own_integer_types_give_the_same_packets(tmp_path):
    beats = as_beats(rough_stream(RESETTING, 20_000, np.random.default_rng(0)), 4)
    stimulus = Stimulus({"samples": beats}, settings={"frame_samples": 10_000})
    write_hls_project(front_end_core(RESETTING), stimulus, tmp_path)
    run_test_bench(tmp_path)  # raises at the first beat or counter that differs

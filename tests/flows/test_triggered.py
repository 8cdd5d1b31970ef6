"""The window capture and the derandomiser, and what a build says of a triggered core."""

import numpy as np
import pytest

import pulsegate as pg
from pulsegate.firmware.host.files import datasheet
from pulsegate.flows.event_rate import check_event_rate, measure_event_rate
from pulsegate.flows.harness import Harness
from pulsegate.flows.pace import check_pace, measure_pace
from pulsegate.flows.stimulus import default_stimulus

LENGTH, PRETRIGGER, SERVICE = 8, 3, 40
KERNELS = """
#include "base.hpp"
struct slow_sum {  // of 8 samples, in 40 clocks
  pg::cycle<40> turn;
  bool reads = true;
  ap_int<16> sum = 0;
  bool step(hls::stream<ap_int<12> >& in, hls::stream<ap_int<16> >& out) {
    if (reads && in.empty()) return false;
    if (reads) sum += in.read();
    if (turn.index == 7) reads = false;
    if (turn.advance()) { out.write(sum); sum = 0; reads = true; }
    return true;
  }
};
struct own_trigger {
  pg::cycle<8> beat;
  bool open = false;
  ap_uint<32> now = 0;
  bool step(hls::stream<ap_int<12> >& in, hls::stream<ap_int<12> >& window,
            hls::stream<ap_uint<32> >& stamps, ap_int<12> threshold) {
    if (in.empty()) return false;
    const ap_int<12> x = in.read();
    if (!open && x > threshold) stamps.write(now);
    if (open || x > threshold) { window.write(x); open = !beat.advance(); }
    ++now;
    return true;
  }
};
"""


@pytest.fixture(scope="module")
def header(tmp_path_factory):
    path = tmp_path_factory.mktemp("kernels") / "triggered.hpp"
    path.write_text(KERNELS)
    return path


def with_sums(core, header, windows, stamps):
    sums = pg.Stream("sums")
    core.add(pg.Kernel("adder", "slow_sum", header, [windows], [sums]))
    pg.packet_fifo(core, pg.join(core, stamps, sums))
    return core


def captured(header, rate_hz=1e6):
    core, adc = pg.Core("captured", event_rate_hz=rate_hz), pg.Stream("adc", pg.Word(12, True))
    events = pg.capture_windows(core, adc, LENGTH, threshold=100, pretrigger=PRETRIGGER)
    return with_sums(core, header, *events)


def own_trigger(header, derandomised, threshold=100):
    core, adc = pg.Core("own", event_rate_hz=1e6), pg.Stream("adc", pg.Word(12, True))
    adc, *copy = pg.fork(core, adc, 1 + derandomised)
    events = pg.Stream("windows", depth=256, item_beats=LENGTH), pg.Stream("times", depth=64)
    level = pg.setting("threshold", threshold, "")
    core.add(pg.Kernel("trigger", "own_trigger", header, [adc], events, [level]))
    return with_sums(core, header, *(pg.derandomise(core, *events, *copy) if copy else events))


def signal(chance, samples=200_000):
    """Noise, and pulses of one sample."""
    random = np.random.default_rng(0)
    codes = random.integers(-99, 99, samples) + 1000 * (random.random(samples) < chance)
    codes[-LENGTH:] = 0
    return codes


@pytest.mark.parametrize(("falling", "pretrigger"), [(False, 0), (True, 40)])
def test_windows_and_dead_time_follow_their_definitions(falling, pretrigger):
    sign, length = -1 if falling else 1, pretrigger + 5
    core = pg.Core("windows", event_rate_hz=1e5)
    adc, fast = pg.Stream("adc", pg.Word(14)), pg.Stream("fast", pg.Word(12, True))
    options = {"trigger": fast, "falling": falling, "pretrigger": pretrigger}
    pg.capture_windows(core, adc, length, threshold=100 * sign, **options)
    level = np.pad(signal(0.1, 5000).repeat(3), (0, length))  # some stay over beyond their window
    codes, fired, piled_up, dead, free = np.arange(len(level)), [], 0, 0, 0
    for now in codes:
        armed = now >= max(pretrigger, 1) and level[now - 1] <= 100
        dead += now < free or not armed
        if armed and level[now] > 100:
            piled_up += now < free
            fired, free = (fired, free) if now < free else ([*fired, now], now + length)

    inputs = {"adc": codes, "fast": sign * level}
    run = pg.assert_matches_emulator(core, inputs, idle=0.2, backpressure=0.6, optimise=False)
    assert run.outputs["events_stamps"].data.tolist() == fired
    windows = np.add.outer(fired, np.arange(length) - pretrigger)
    assert np.array_equal(run.outputs["events_windows"].data, windows.ravel())
    counted = [run.counters[f"events_{key}"] for key in ("accepted", "piled_up", "dead", "samples")]
    assert counted == [len(fired), piled_up, dead, len(codes)]


@pytest.mark.parametrize("own", [False, True])
def test_overload_drops_whole_events_and_the_live_time_gives_the_true_rate(header, own):
    core, codes = own_trigger(header, True) if own else captured(header), signal(0.08)
    with Harness(core) as rtl:
        rtl.as_adc("adc")
        rtl.send("adc", codes)
        rtl.flush()
        rtl.run(5000)
        events, counts = (
            rtl.driver.decode("results", rtl.receive("results").data),
            rtl.driver.dead_time(),
        )
        assert rtl.stalls("adc") == 0
    times = events["events_stamps"] if own else events["time"] - PRETRIGGER
    assert events["sums"].tolist() == [codes[time : time + LENGTH].sum() for time in times]
    offered = pg.Emulator(core).run({"adc": codes}).counters["events_accepted"]
    assert counts["accepted"] == len(times) == offered - counts["dropped"] < offered / 2
    assert counts["samples"] == len(codes)
    assert len(times) / (len(codes) - counts["dead"]) == pytest.approx(0.08, rel=0.04)


@pytest.mark.slow
def test_the_highest_rate_is_where_the_whole_core_drops_one_window_in_100(header):
    core = captured(header)
    check_pace(core, pace := measure_pace(core, default_stimulus(core)))
    assert (pace.adc_stalls, pace.clocks_per_sample, pace.bursty) == (0, 1, False)
    rate = measure_event_rate(core)
    check_event_rate(core, rate)
    assert rate.simulated_events == 10_000 and SERVICE - LENGTH < rate.latency_clocks < 2 * SERVICE
    dropped = []
    with Harness(core) as rtl:
        for factor in (0.92, 1.08):
            rtl.reset()
            rtl.send("adc", signal(factor * rate.highest_hz / 100e6, 800_000))
            rtl.flush()
            counts = rtl.driver.dead_time()
            dropped.append(counts["dropped"] / (counts["dropped"] + counts["accepted"]))
    assert dropped[0] < 0.01 < dropped[1]
    with pytest.raises(
        pg.PulsegateError, match=r"takes at most (2\.9\d?|3(\.0\d)?)e\+06 events a second"
    ):
        check_event_rate(core, measure_event_rate(captured(header, 4e6)))


@pytest.mark.slow
def test_a_trigger_with_no_derandomiser_is_never_said_not_to_stall(header, caplog):
    core = own_trigger(header, False)
    with pytest.raises(pg.PulsegateError, match=r"lose samples uncounted.*derandomise"):
        check_pace(core, measure_pace(core, default_stimulus(core)))
    core = own_trigger(header, False, threshold=2047)  # which random codes never pass
    check_pace(core, pace := measure_pace(core, default_stimulus(core)))
    assert "bursts may stall the ADC" in caplog.text
    report = {
        "flow": "open",
        "resources": dict.fromkeys(["lut", "ff", "dsp", "bram36"], 0),
        "measured_by": {"clocks": "", "resources": ""},
    }
    assert "| Stalls of an ADC | not known" in datasheet(core, report | pace.figures())


def test_a_rate_must_be_stated():
    with pytest.raises(pg.PulsegateError, match="event_rate_hz="):
        pg.capture_windows(pg.Core("top"), pg.Stream("adc", pg.Word(14)), 8, threshold=1)

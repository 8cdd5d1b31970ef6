import numpy as np
import pytest

from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.flows.expectation import MismatchError, expect
from pulsegate.flows.stimulus import Stimulus
from support.cores import TABLE

RAMP = {"samples": np.arange(64)}


def test_the_rtl_equals_the_emulator_under_stalls(core, samples):
    run = assert_matches_emulator(core, {"samples": samples}, idle=0.2, backpressure=0.7)
    assert np.array_equal(run.outputs["results"].data, TABLE[samples])
    assert run.counters == {"results_sent": 40, "results_dropped": 0}
    assert run.stalls["samples"] > 0


@pytest.mark.parametrize(("trace", "stage"), [(True, "look"), (False, r"results_\w+")])
def test_a_flipped_weight_bit_is_located(core, verilog, flip_weight_bit, trace, stage):
    flip_weight_bit(21)
    with pytest.raises(MismatchError, match=f"record 2, beat 5, in stage {stage} "):
        assert_matches_emulator(core, RAMP, rtl=verilog, trace=trace)


def flipped(beats, index):
    return beats ^ (np.arange(len(beats)) == index)


@pytest.mark.parametrize(
    ("values", "results", "message"),
    [
        (lambda v: flipped(v, 40), lambda r: flipped(r, 9), "record 1, beat 1, in stage results_"),
        (lambda v: v[:20], lambda r: r[:16], "stage look .*deadlocked after 20 of 64 beats"),
        (lambda v: np.append(v, 0), lambda r: r, "stage look .*gives 65 beats and C.. only 64"),
    ],
)
def test_the_first_difference_is_named(core, values, results, message):
    expected = expect(core, Stimulus(RAMP))
    got = {"values": values(TABLE[:64]), "results": results(TABLE[:64])}
    with pytest.raises(MismatchError, match=message):
        expected.check_streams(got, expected.last)


def test_tlast_and_counters_are_compared(core):
    expected = expect(core, Stimulus(RAMP))
    with pytest.raises(MismatchError, match=r"record 0, beat 3.*TLAST differs"):
        expected.check_streams(expected.streams, {"results": flipped(expected.last["results"], 3)})
    with pytest.raises(MismatchError, match="results_sent is 7 in RTL and 8 in C"):
        expected.check_counters({"results_sent": 7, "results_dropped": 0})

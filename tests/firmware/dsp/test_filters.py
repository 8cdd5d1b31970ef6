from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Stream, Word
from pulsegate.firmware.dsp import kernels, reference
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.plumbing import fork
from pulsegate.flows.equivalence import assert_matches_emulator

DECAY, BASELINE, THRESHOLD, LONGEST = 300, 1000, 60 << 16, 50


@cache
def chain():
    core = Core("chain")
    current = kernels.add_pole_zero(core, Stream("codes", kernels.CODE), DECAY, BASELINE)
    for_trigger, for_energy = fork(core, current, 2)
    fast = kernels.add_trapezoid(core, for_trigger, rise=5, flat=2)
    gating, timing = fork(core, kernels.add_discriminator(core, fast, THRESHOLD, hold=2), 2)
    restored = kernels.add_baseline_restorer(
        core, kernels.add_delay(core, for_energy, 2), gating, 4096
    )
    kernels.add_gap_filter(core, restored, timing, LONGEST, overlap=6)
    return core


def steps(times, heights, samples, offset=0, noise=0.0):
    charge = np.bincount(times, heights, samples)
    tails = lfilter([1], [1, -np.exp(-1 / DECAY)], charge)
    noise = np.random.default_rng(0).normal(0, noise, samples)
    return np.rint(BASELINE + offset + tails + noise).astype(int)


def busy_stream():
    rng = np.random.default_rng(1)
    codes = steps(rng.integers(6000, size=120), rng.uniform(5, 3000, 120), 6000, 40, noise=2)
    codes[3000:3100] = rng.integers(-65535, 65536, 100)
    return codes


def test_each_filter_equals_its_reference():
    codes = busy_stream()
    got = Emulator(chain()).run({"codes": codes}, taps=True).streams
    current = reference.pole_zero(codes, reference.leak_code(DECAY), BASELINE)
    fast = reference.trapezoid(current, 5, 2)
    busy = reference.discriminator(fast, THRESHOLD, 2, 16)
    restored = reference.baseline_restorer(reference.delay(current, 2), busy, 12)
    heights = reference.gap_filter(restored, busy, LONGEST, 6).height
    assert len(heights) > 60
    expected = {"current": current, "trapezoid": fast, "busy": busy, "restored": restored}
    for name, values in (expected | {"heights": heights}).items():
        np.testing.assert_array_equal(got[name], values, name)


def test_their_rtl_equals_the_emulator():
    stalls = {"idle": 0.2, "backpressure": 0.2}
    assert_matches_emulator(chain(), {"codes": busy_stream()}, **stalls, optimise=False)


def test_a_step_becomes_a_trapezoid():
    shaped = Emulator(chain()).run({"codes": steps([100], [2000], 200)}, taps=["trapezoid"])
    shape = shaped.streams["trapezoid"][99:113] / 2**16 / 2000
    assert shape == pytest.approx([0, 1, 2, 3, 4, 5, 5, 5, 4, 3, 2, 1, 0, 0], abs=0.01)


def test_heights_are_right_at_any_spacing_and_on_a_wrong_baseline():
    times, heights = (
        50_000 + np.array([0, 16, 40, 500, 560, 2000]),
        [900, 40, 3000, 77, 1500, 10_000],
    )
    got = Emulator(chain()).run({"codes": steps(times, heights, 53_000, offset=90)})
    assert got.streams["heights"][-6:] / 2**10 == pytest.approx(heights, abs=0.7)


def test_a_longer_gap_gives_less_noise():
    def scatter(gap):
        times = 40_000 + gap * np.arange(400)
        codes = steps(times, np.full(400, 500), times[-1] + 100, noise=2)
        return (Emulator(chain()).run({"codes": codes}).streams["heights"][-300:] / 2**10).std()

    assert scatter(100) == pytest.approx(2 * np.sqrt(2 / LONGEST), rel=0.25)
    assert scatter(20) == pytest.approx(2 * np.sqrt(2 / 13.5), rel=0.2)


def test_a_wrong_stream_or_length_is_refused():
    with pytest.raises(PulsegateError, match="codes must carry ap_int<17>, not ap_uint<16>"):
        kernels.add_pole_zero(Core("c"), Stream("codes", Word(16)), 100)
    with pytest.raises(PulsegateError, match="a power of 2 samples, not 1000"):
        kernels.add_baseline_restorer(Core("c"), Stream("x", Word(16)), Stream("b", Word(1)), 1000)

from types import SimpleNamespace

import numpy as np
import pytest

from pulsegate.firmware.core import Core, Stream, Word
from pulsegate.firmware.emulator import Emulator
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.instruments.gamma import reference
from pulsegate.instruments.gamma.config import SPECTRUM_BINS, Config
from pulsegate.instruments.gamma.firmware import back_end
from pulsegate.instruments.gamma.firmware.emulation import COUNTERS, counter_name
from pulsegate.instruments.gamma.firmware.front_end import COUNTER, Counters, add_front_end

CONFIG = Config(instrument="gamma")
FRACTION = 10
CODE = Word(16, signed=True)
FIELDS = add_front_end(Core("unused"), CONFIG)[0].fields


@pytest.fixture(scope="module")
def core():
    """Each kernel with ports where the front end and the network would be."""
    core, tensor = Core("back_end"), SimpleNamespace(word=CODE, fraction=FRACTION)
    back_end.add_matrix_scaler(core, CONFIG.views[0], Stream("bins", Word(16)), tensor)
    back_end.add_counter_scaler(core, CONFIG, Counters(Stream("some", COUNTER), FIELDS), tensor)
    counters = Counters(Stream("more", COUNTER), FIELDS)
    rate = back_end.add_rate(core, CONFIG, counters, Stream("corrections", CODE), FRACTION)
    back_end.add_spectrum(core, Stream("logits", CODE), FRACTION, rate)
    return core


def random_frame(rng, known_rate=0, **fixed):
    samples = int(2 ** rng.uniform(1, 24))
    counts = {name: int(samples ** rng.random()) for name in COUNTERS}
    counts |= {"samples": samples, "total_energy": int(2 ** rng.uniform(0, 40))} | fixed
    views = [
        reference.Histogram(None, **counts),
        reference.Histogram(None, **counts | {"idle": samples // 2}),
        reference.Histogram(None, **counts | {"idle": samples}),
    ]
    values = {"frame": 0, "known_rate": known_rate}
    for view, histogram in zip(CONFIG.views, views, strict=True):
        values |= {counter_name(view, name): getattr(histogram, name) for name in COUNTERS}
    return views, [values[field.name] for field in FIELDS]


def inputs(counters=(), corrections=(), logits=(), bins=()):
    return {
        "bins": bins,
        "some": counters,
        "more": counters,
        "corrections": corrections,
        "logits": logits,
    }


def rate_and_counts(core, counters, correction, logits):
    beats = Emulator(core).run(inputs(counters, [correction], logits)).streams["rate_and_counts"]
    return beats[0] / 2**32, beats[1:] / 2**back_end.COUNT_FRACTION


def test_every_count_is_scaled_to_within_rounding(core):
    counts = np.arange(1 << 16)
    codes = Emulator(core).run(inputs(bins=counts)).streams["raw_scaled"]
    assert np.abs(codes - reference.scale_matrix(counts).ravel() * 2**FRACTION).max() < 0.53


def test_counters_are_scaled_to_within_rounding(core):
    rng = np.random.default_rng(0)
    frames, counters = zip(*(random_frame(rng) for _ in range(200)), strict=True)
    codes = Emulator(core).run(inputs(counters)).streams["counters_scaled"]
    expected = np.concatenate([reference.scale_counters(views) for views in frames])
    assert np.abs(codes - expected * 2**FRACTION).max() < 0.56


@pytest.mark.parametrize("spread", [0, 1, 5, 100])
@pytest.mark.parametrize("known_rate", [0, 1 << 20, (1 << 32) - 1])
def test_counts_are_the_softmax_times_the_pulses(core, spread, known_rate):
    rng = np.random.default_rng(spread)
    for _ in range(10):
        views, counters = random_frame(rng, known_rate)
        logits = np.clip(rng.normal(0, spread * 2**FRACTION, SPECTRUM_BINS), CODE.low, CODE.high)
        logits, correction = logits.astype(int), int(rng.integers(-2000, 2000))
        rate, counts = rate_and_counts(core, counters, correction, logits)
        estimate = min(reference.estimate_rate(views, correction / 2**FRACTION), 1)
        assert rate == pytest.approx(estimate, rel=3e-4, abs=2**-32)
        expected = reference.counts(views, logits / 2**FRACTION, known_rate / 2**32 or estimate)
        np.testing.assert_allclose(counts, expected, rtol=4e-4, atol=2**-back_end.COUNT_FRACTION)


def test_the_fullest_frame_in_one_bin_does_not_wrap(core):
    _, counters = random_frame(np.random.default_rng(0), (1 << 32) - 1, samples=(1 << 24) - 1)
    logits = np.where(np.arange(SPECTRUM_BINS) == 1023, CODE.high, CODE.low)
    _, counts = rate_and_counts(core, counters, CODE.high, logits)
    assert counts[1023] == pytest.approx(2**24, rel=3e-4)
    assert not counts[:1023].any()


@pytest.mark.parametrize("known_rate", [0, 1 << 30])
def test_a_frame_with_no_isolated_pulse_has_no_counts(core, known_rate):
    _, counters = random_frame(np.random.default_rng(0), known_rate, isolated=0, samples=1 << 23)
    rate, counts = rate_and_counts(core, counters, 0, np.zeros(SPECTRUM_BINS, int))
    assert rate == 0
    assert not counts.any()


def test_rtl_equals_cpp_under_stalls(core):
    rng = np.random.default_rng(1)
    counters = [random_frame(rng, known)[1] for known in (0, 1 << 25, 0, 0)]
    logits = rng.normal(0, [[1], [1e3], [4e3], [1e5]], (4, SPECTRUM_BINS)).clip(CODE.low, CODE.high)
    beats = inputs(
        np.ravel(counters),
        [0, -900, 32767, -32768],
        logits.astype(int).ravel(),
        np.arange(0, 1 << 16, 13),
    )
    run = assert_matches_emulator(core, beats, idle=0.3, backpressure=0.3, optimise=False)
    assert len(run.outputs["rate_and_counts"].data) == 4 * (1 + SPECTRUM_BINS)

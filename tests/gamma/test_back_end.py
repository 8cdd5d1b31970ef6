from types import SimpleNamespace

import numpy as np
import pytest

from pulsegate.firmware.core import Core, Stream, Word
from pulsegate.firmware.emulator import Emulator
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.instruments.gamma import reference
from pulsegate.instruments.gamma.config import SPECTRUM_BINS
from pulsegate.instruments.gamma.firmware import back_end
from pulsegate.instruments.gamma.firmware.front_end import (
    COUNTER,
    COUNTERS,
    Counters,
    add_front_end,
    counter_name,
)
from pulsegate.instruments.gamma.signals.tuning import tuning_of
from support.spectrometer import builtin

CONFIG, TUNING = builtin().config, tuning_of(builtin())
FRACTION = 10
CODE = Word(16, signed=True)
FIELDS = add_front_end(Core("unused"), CONFIG, None)[0].fields


@pytest.fixture(scope="module")
def core():
    """Each kernel with ports where the front end and the network would be."""
    core, tensor = Core("back_end"), SimpleNamespace(word=CODE, fraction=FRACTION)
    back_end.add_matrix_scaler(core, CONFIG.views[0], Stream("bins", Word(16)), tensor)
    back_end.add_counter_scaler(core, CONFIG, Counters(Stream("some", COUNTER), FIELDS), tensor)
    back_end.add_softmax(core, TUNING, Stream("logits", CODE), FRACTION)
    return core


def random_frame(rng):
    samples = int(2 ** rng.uniform(1, 24))
    counts = {name: int(samples ** rng.random()) for name in COUNTERS}
    counts |= {"samples": samples, "total_energy": int(2 ** rng.uniform(0, 40))}
    views = [
        reference.Histogram(None, **counts),
        reference.Histogram(None, **counts | {"idle": samples // 2}),
        reference.Histogram(None, **counts | {"idle": samples}),
    ]
    values = {"frame": 0, "known_rate": 0}
    for view, histogram in zip(CONFIG.views, views, strict=True):
        values |= {counter_name(view, name): getattr(histogram, name) for name in COUNTERS}
    return views, [values[field.name] for field in FIELDS]


def inputs(counters=(), logits=(), bins=()):
    return {"bins": bins, "some": counters, "logits": logits}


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
def test_shares_are_the_softmax_over_the_bins_that_the_analyser_sees(core, spread):
    logits = np.random.default_rng(spread).normal(0, spread * 2**FRACTION, (10, SPECTRUM_BINS))
    logits = logits.clip(CODE.low, CODE.high).astype(int)
    shares = Emulator(core).run(inputs(logits=logits)).streams["shares"].reshape(logits.shape)
    for row, got in zip(logits, shares / 2**back_end.SHARE_FRACTION, strict=True):
        powers = reference.shares(row / 2**FRACTION)
        expected = np.minimum(powers / powers[TUNING.first_bin :].sum(), 4)
        np.testing.assert_allclose(got, expected, rtol=4e-4, atol=2**-back_end.SHARE_FRACTION)


@pytest.mark.slow
def test_rtl_equals_cpp_under_stalls(core):
    rng = np.random.default_rng(1)
    counters = np.ravel([random_frame(rng)[1] for _ in range(4)])
    logits = rng.normal(0, [[1], [1e3], [4e3], [1e5]], (4, SPECTRUM_BINS)).clip(CODE.low, CODE.high)
    beats = inputs(counters, logits.astype(int).ravel(), np.arange(0, 1 << 16, 13))
    run = assert_matches_emulator(core, beats, idle=0.3, backpressure=0.3, optimise=False)
    assert len(run.outputs["shares"].data) == 4 * SPECTRUM_BINS

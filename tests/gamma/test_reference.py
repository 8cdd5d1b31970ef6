import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulsegate.instruments.gamma import reference
from pulsegate.instruments.gamma.config import Adc, Config, View
from support.spectrometer import digitize

CONFIG = Config(instrument="gamma")
PLAIN = View(name="plain", gain=0.5)


def segments(codes, adc=CONFIG.adc, **keys):
    found = reference.segment(np.array(codes), adc, View(name="v", **keys))
    return list(zip(found.energy, found.duration, found.whole, strict=True))


def test_a_segment_runs_between_zero_crossings():
    assert segments([0, 3, 4, -1, 5, 0, 0]) == [(7, 2, True), (5, 1, True)]


def test_a_segment_at_either_end_or_with_a_clipped_sample_is_not_whole():
    assert segments([2, 0, 32767, 1, 0, 6]) == [(2, 1, False), (32768, 2, False), (6, 1, False)]


def test_the_hold_bridges_short_gaps_and_adds_what_lies_in_them():
    codes = [0, 9, -1, 9, 1, 1, 0, 0, 9, 0, 0, 0]
    assert segments(codes, threshold=2, hold_samples=2) == [(19, 5, True), (9, 3, True)]


def test_pole_zero_cancels_a_tail_of_either_polarity():
    adc = Adc(signed=False, baseline=1000, polarity="negative")
    codes = 1000 - np.array([0, 64, 32, 16, 8, 4, 2, 1, 0])
    assert segments(codes, adc, pole_zero=0.5) == [(64, 1, True)]


@pytest.mark.parametrize("decay", [0.68, 0.7, 0.72])
def test_cancelling_twice_makes_the_energy_independent_of_the_decay(decay):
    codes = np.rint(np.r_[0, 40_000 * (1 - decay) * decay ** np.arange(60)])
    keys = {"pole_zero": 0.7, "threshold": 500, "hold_samples": 1}
    [(once, *_)], [(twice, *_)] = (segments(codes, cancel_twice=t, **keys) for t in (False, True))
    assert twice / 0.3**2 == pytest.approx(40_000, rel=0.005)
    assert (once / 0.3 == pytest.approx(40_000, rel=0.04)) == (decay == 0.7)


def test_energy_rounds_to_the_nearest_bin_and_a_full_bin_saturates():
    config = Config(instrument="gamma", count_bits=2)
    found = reference.histogram(np.array([0, 13] * 5 + [0, 3000, 0]), config, PLAIN)
    assert found.matrix[7, 0] == found.matrix.sum() == 3
    assert (found.segments, found.saturated, found.out_of_range, found.isolated) == (6, 2, 1, 5)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(-300, 300), min_size=1, max_size=200), st.integers(0, 5))
def test_the_counters_add_up(codes, hold):
    view = PLAIN.model_copy(update={"hold_samples": hold, "threshold": 50, "pole_zero": 0.3})
    found = reference.histogram(np.array(codes), CONFIG, view)
    durations = reference.segment(np.array(codes), CONFIG.adc, view).duration
    assert found.idle + durations.sum() == found.samples == len(codes)
    assert found.segments == found.out_of_range + found.saturated + found.matrix.sum()


def test_a_frame_of_noise_has_no_rate_and_no_counts():
    noise = digitize(np.random.default_rng(0).normal(0, 0.1, 500_000), CONFIG.adc)
    views = reference.histograms(noise, CONFIG)
    assert views[-1].segments > 0
    assert reference.is_empty(views)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"adc": {"signed": False, "baseline": -1}}, "baseline must lie"),
        ({"views": [{"name": "a"}, {"name": "a"}]}, "different names"),
        ({"views": [{"name": "a", "duration_shift": 10}]}, "durations must end"),
        ({"signal": {"rise_samples": 3}}, "rise_samples must be below"),
        ({"training": {"lowest_rate": 0.5}}, "lowest_rate must be below"),
    ],
)
def test_an_impossible_config_is_refused(keys, words):
    with pytest.raises(ValueError, match=words):
        Config(instrument="gamma", **keys)

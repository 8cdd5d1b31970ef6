import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.firmware.emulator import Emulator
from pulsegate.instruments.gamma import reference
from pulsegate.instruments.gamma.config import MAX_FRAME_SAMPLES, Adc, Config, View
from pulsegate.instruments.gamma.firmware.core import front_end_core
from pulsegate.instruments.gamma.firmware.emulation import (
    first_difference,
    front_end,
    histograms_in,
)
from pulsegate.instruments.gamma.firmware.front_end import settings
from pulsegate.instruments.gamma.firmware.lanes import sample_beats
from pulsegate.instruments.gamma.verification.cases import as_codes, hard_frames

DEFAULT = Config(instrument="gamma")
UNUSUAL = Config(
    instrument="gamma",
    adc=Adc(bits=12, signed=False, baseline=3000, polarity="negative"),
    count_bits=3,
    energy_bins=2048,
    views=(
        View(name="a", duration_bins=2),
        View(name="b", duration_bins=4, duration_shift=9, hold_samples=255, gain=1e-3),
        View(name="c", duration_bins=64, pole_zero=0.9999, threshold=5, gain=0.9999),
        View(name="d", duration_bins=4, pole_zero=0.5, cancel_twice=True, hold_samples=255),
    ),
)


def assert_equals_reference(config, codes, views):
    assert first_difference(config.views, reference.histograms(codes, config), views) is None
    for view in views:
        assert view.segments == view.out_of_range + view.saturated + view.matrix.sum()


@pytest.mark.parametrize("config", [DEFAULT, UNUSUAL], ids=["default", "unusual"])
def test_hard_frames_equal_the_reference(config):
    histograms = front_end(config)
    for codes in hard_frames(config.model_copy(update={"frame_samples": 9000})).values():
        for length in (1, 2, 3, 32, 33, len(codes)):
            assert_equals_reference(config, codes[:length], histograms(codes[:length]))


@pytest.mark.parametrize("config", [DEFAULT, UNUSUAL], ids=["default", "unusual"])
def test_random_settings_equal_the_reference_in_consecutive_frames(config):
    core, rng, binned = front_end_core(config, emulation=True), np.random.default_rng(0), 0
    emulator = Emulator(core)
    for _ in range(40):
        height = 10 ** rng.uniform(0.5, 5)
        adc = {
            "baseline": int(rng.integers(config.adc.lowest, config.adc.highest + 1)),
            "polarity": rng.choice(["positive", "negative"]),
        }
        shaping = {
            "pole_zero": rng.choice([0, rng.random(), 1 - 2**-16]),
            "threshold": int(min(height * rng.random(), 65535)),
            "hold_samples": int(rng.choice([0, 1, 4, 255])),
            "gain": min(100 / height, 0.999),
        }
        trial = config.model_copy(
            update={
                "frame_samples": int(rng.integers(1, 3000)),
                "adc": config.adc.model_copy(update=adc),
                "views": tuple(view.model_copy(update=shaping) for view in config.views),
            }
        )
        frames = as_codes(rng.normal(0, height, (3, trial.frame_samples)), trial)
        run = emulator.run({"samples": sample_beats(core, frames)}, settings=settings(trial))
        for codes, views in zip(frames, histograms_in(core, trial, run.streams), strict=True):
            assert_equals_reference(trial, codes, views)
            binned += sum(view.matrix.sum() for view in views)
    assert binned > 1000


def test_the_longest_frame_at_full_scale_wraps_no_counter():
    core = front_end_core(DEFAULT, emulation=True)
    changes = {"baseline": -32768, "frame_samples": MAX_FRAME_SAMPLES}
    codes = np.full(MAX_FRAME_SAMPLES, 32767, np.int16)
    run = Emulator(core).run(
        {"samples": sample_beats(core, codes)}, settings=settings(DEFAULT) | changes
    )
    [[raw, *_]] = histograms_in(core, DEFAULT, run.streams)
    assert raw.samples == raw.clipped == MAX_FRAME_SAMPLES
    assert raw.total_energy == 65535 * MAX_FRAME_SAMPLES
    assert (raw.idle, raw.segments, raw.out_of_range) == (0, 1, 1)


@pytest.mark.parametrize(
    "registers", [{}, {"apply": 0, "raw_gain": 1}, settings(DEFAULT) | {"frame_samples": 0}]
)
def test_the_design_holds_until_it_is_overridden(registers):
    core = front_end_core(DEFAULT, emulation=True)
    codes = hard_frames(DEFAULT)["pulses"]
    run = Emulator(core).run({"samples": sample_beats(core, codes)}, last=1000, settings=registers)
    [views] = histograms_in(core, DEFAULT, run.streams)
    assert_equals_reference(DEFAULT, codes, views)


def test_a_frame_too_short_to_read_out_is_refused():
    with pytest.raises(PulsegateError, match=r"frame_samples: a frame lasts 10,000 clocks"):
        front_end_core(DEFAULT.model_copy(update={"frame_samples": 10_000}))

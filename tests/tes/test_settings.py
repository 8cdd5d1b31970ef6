import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulsegate.errors import PulsegateError
from pulsegate.instruments.tes.firmware.core import build_core
from pulsegate.instruments.tes.layout import Layout
from pulsegate.instruments.tes.settings import Settings, channel_load
from support.tes import tes_design


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"model": {"width": 64}}, "model.width is 64, but the weights were trained with 32"),
        ({"score": {"kind": "paper"}}, "score.kind"),
        ({"score": {"keep_fraction": 0.9}}, "score.keep_fraction"),
        ({"score": {"threshold": 1e9}}, "score.threshold"),
        ({"adc": {"low_code": -5}}, "adc.low_code"),
        ({"adc": {"low_code": 9, "high_code": 9}}, "adc.low_code"),
    ],
)
def test_a_key_that_does_not_fit_the_weights_is_named(sections, message):
    with pytest.raises(PulsegateError, match=message):
        Settings.of(tes_design(**sections))


def test_run_time_keys_override_what_was_learned():
    design = tes_design(score={"threshold": 12.5}, adc={"polarity": "negative", "high_code": 16383})
    used = Settings.of(design)
    assert used.threshold_code == 12.5 * 256
    assert used.digitizer.negative and used.digitizer.high_code == 16383


def test_a_design_without_weights_says_how_to_get_them():
    with pytest.raises(PulsegateError, match="pulsegate train"):
        Settings.of(replace(tes_design(), folder=None))


@pytest.mark.parametrize(
    ("key", "value"),
    [("threshold", -1), ("threshold", np.nan), ("flat_span_codes", -4), ("blocks", {"a": 1})],
)
def test_a_damaged_learned_value_is_named(key, value):
    design = tes_design()
    with pytest.raises(PulsegateError, match=f"damaged: learned.{key}"):
        Settings.of(replace(design, learned=design.learned | {key: value}))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda pieces: pieces[:-1], "does not hold"),
        (lambda pieces: pieces ^ (np.arange(len(pieces)) == 99).astype(np.uint16), "checksum"),
        (lambda pieces: pieces.astype(float), "does not hold"),
    ],
)
def test_damaged_weights_are_refused(tmp_path, spoil, cause):
    folder = shutil.copytree(tes_design().folder, tmp_path / "design")
    np.save(folder / "weights.npy", spoil(np.load(folder / "weights.npy")))
    with pytest.raises(PulsegateError, match=f"weights.npy is not what `train` wrote.*{cause}"):
        build_core(tes_design(folder))


def test_weights_for_other_records_are_refused():
    design = tes_design()
    with pytest.raises(PulsegateError, match="checksum"):
        build_core(replace(design, learned=design.learned | {"record_samples": 512}))


def test_the_stored_load_is_the_one_that_the_design_gives():
    design = tes_design()
    assert np.array_equal(np.load(design.folder / "weights.npy"), channel_load(design))


@pytest.mark.parametrize(
    ("sections", "dense"),
    [
        ({}, False),
        ({"model": {"presamples": 100, "width": 32}}, False),
        ({"model": {"width": 64}}, True),
        ({"model": {"kind": "dense"}}, True),
        ({"score": {"kind": "paper"}}, True),
    ],
)
def test_a_key_of_the_dense_network_asks_for_it(sections, dense):
    assert tes_design(**sections).config.asks_for_dense == dense


@given(st.integers(128, 16384), st.floats(0, 0.999))
@settings(max_examples=100, derandomize=True, deadline=None)
def test_any_record_has_64_blocks_whose_sums_fit_the_firmware(samples, share):
    lengths = Layout(samples, int(share * samples)).lengths
    assert (len(lengths), lengths.sum()) == (64, samples)
    assert not np.any(lengths & lengths - 1) and lengths.max() <= 2048

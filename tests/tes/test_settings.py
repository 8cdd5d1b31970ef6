import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pulsegate
from pulsegate.errors import PulsegateError
from pulsegate.instruments.tes.firmware.core import build_core
from pulsegate.instruments.tes.layout import Layout
from pulsegate.instruments.tes.settings import Settings
from support.tes import tes_design


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (
            {"model": {"kind": "dense"}},
            "model.kind is dense, but the weights were trained with vae",
        ),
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
    ("change", "cause"),
    [
        (lambda arrays: arrays.pop("gains"), "gains"),
        (lambda arrays: arrays.update(matched=arrays["matched"][1:]), "shape"),
        (lambda arrays: arrays.update(edges=arrays["edges"] * np.nan), "cannot hold"),
    ],
)
def test_damaged_filters_are_refused(tmp_path, change, cause):
    folder = shutil.copytree(tes_design().folder, tmp_path / "design")
    change(arrays := dict(np.load(folder / "filters.npz")))
    np.savez(folder / "filters.npz", **arrays)
    with pytest.raises(PulsegateError, match=f"filters.npz is not what `train` wrote.*{cause}"):
        build_core(tes_design(folder))


@pytest.mark.parametrize(
    "content", [b"", tes_design("tes-paper").quantized_model.read_bytes()], ids=["empty", "foreign"]
)
def test_another_model_in_a_designs_folder_is_refused(tmp_path, content):
    folder = shutil.copytree(tes_design().folder, tmp_path / "design")
    (folder / "quantized.keras").write_bytes(content)
    with pytest.raises(PulsegateError, match=r"quantized\.keras is not what `train` wrote"):
        build_core(tes_design(folder))


def test_a_load_follows_the_config_and_the_design_id_does_not(tmp_path):
    folder = shutil.copytree(tes_design().folder, tmp_path / "design")
    before = pulsegate.weights(folder, out=tmp_path / "before.npy")
    config = folder / "config.yaml"
    config.write_text(config.read_text().replace("threshold: null", "threshold: 7"))
    assert pulsegate.weights(folder, out=tmp_path / "after.npy") == before
    assert np.load(tmp_path / "after.npy")[10] == 7 * 256 != np.load(tmp_path / "before.npy")[10]


@pytest.mark.parametrize(
    ("keys", "kind"),
    [
        ("", "vae"),
        ("model: {kind: blocks, presamples: 100, width: 32}", "vae"),
        ("model: {width: 64}", "dense"),
        ("model: {kind: blocks, width: 64}", "dense"),
        ("score: {kind: paper}", "dense"),
    ],
)
def test_a_released_config_asks_for_the_same_network(tmp_path, keys, kind):
    (config := tmp_path / "config.yml").write_text(f"instrument: tes\n{keys}")
    assert tes_design(config).config.model.kind == kind


def test_the_vae_refuses_the_dense_networks_keys(tmp_path):
    (config := tmp_path / "config.yml").write_text("instrument: tes\nmodel: {kind: vae, latent: 2}")
    with pytest.raises(PulsegateError, match="are for `dense`"):
        tes_design(config)


@given(st.integers(128, 16384), st.floats(0, 0.999))
@settings(max_examples=100, derandomize=True, deadline=None)
def test_any_record_has_64_blocks_whose_sums_fit_the_firmware(samples, share):
    lengths = Layout(samples, int(share * samples)).lengths
    assert (len(lengths), lengths.sum()) == (64, samples)
    assert not np.any(lengths & lengths - 1) and lengths.max() <= 2048

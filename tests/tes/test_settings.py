import shutil
from dataclasses import replace

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.instruments.tes.firmware.core import build_core
from pulsegate.instruments.tes.settings import Settings
from pulsegate.instruments.tes.verification.agreement import FloatTagger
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
    settings = Settings.of(design)
    assert settings.threshold_code == 12.5 * 256
    assert settings.digitizer.negative and settings.digitizer.high_code == 16383


def test_a_design_without_weights_says_how_to_get_them():
    with pytest.raises(PulsegateError, match="pulsegate train"):
        Settings.of(replace(tes_design(), folder=None))


@pytest.mark.parametrize(
    ("key", "value"),
    [("threshold", -1), ("threshold", np.nan), ("flat_span_codes", -4), ("fixed_keys", {"a": 1})],
)
def test_a_damaged_learned_value_is_named(key, value):
    design = tes_design()
    with pytest.raises(PulsegateError, match=f"damaged: learned.{key}"):
        Settings.of(replace(design, learned=design.learned | {key: value}))


@pytest.mark.parametrize(("kind", "use"), [("quantized", build_core), ("float", FloatTagger)])
def test_a_model_for_other_records_is_refused(tmp_path, kind, use):
    design = tes_design()
    with pytest.raises(PulsegateError, match=f"{kind}.keras is not the model .* 512 samples"):
        use(replace(design, learned=design.learned | {"record_samples": 512}))
    folder = shutil.copytree(design.folder, tmp_path / "design")
    shutil.copy(folder / f"{kind}.keras", folder / f"filters_{kind}.keras")
    with pytest.raises(PulsegateError, match=f"filters_{kind}.keras is not the model"):
        use(tes_design(folder))

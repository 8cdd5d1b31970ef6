import numpy as np
import pytest

from pulsegate.instruments.tes.dense.loading import load_stack
from pulsegate.locations import CONFIGS
from pulsegate.network.keras_models import load_model
from support.tes import FORMAT_1

FILES = [FORMAT_1 / "float", FORMAT_1 / "filters_float", CONFIGS / "weights/tes-paper/float"]


@pytest.mark.parametrize("stem", FILES, ids=lambda stem: f"{stem.parent.name}/{stem.name}")
def test_the_arrays_compute_what_the_keras_model_does(stem):
    file = stem.with_suffix(".keras")
    model = load_model(file)
    inputs = np.random.default_rng(0).random((20, model.input.shape[1]))  # far past the bounds
    assert load_stack(file)(inputs) == pytest.approx(np.asarray(model(inputs)), abs=1e-4)

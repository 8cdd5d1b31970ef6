import numpy as np
import pytest

from pulsegate.instruments.tes.layers import load_stack
from pulsegate.locations import CONFIGS
from pulsegate.network.keras_models import load_model


@pytest.mark.parametrize("name", ["tes/float", "tes/filters_float", "tes-paper/float"])
def test_the_arrays_compute_what_the_keras_model_does(name):
    file = CONFIGS / "weights" / f"{name}.keras"
    model = load_model(file)
    inputs = np.random.default_rng(0).random((20, model.input.shape[1]))  # far past the bounds
    assert load_stack(file)(inputs) == pytest.approx(np.asarray(model(inputs)), abs=1e-4)

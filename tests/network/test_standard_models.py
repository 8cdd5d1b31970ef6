"""benchmarks/own_models.py takes these through `hls` and `sim` too."""

import pytest

import pulsegate
from standard_models import ARCHITECTURES, sample_inputs, standard_model


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_it_is_taken_unmodified_and_is_close_to_keras(tmp_path, name):
    model = standard_model(name)
    model.save(tmp_path / "model.keras")
    report = pulsegate.compare(
        tmp_path / "model.keras", sample_inputs(model, 8), out=tmp_path / "out"
    )
    assert report["passed"], report["verdict"]
    assert report["max_error"] < (0.02 if "autoencoder" in name else 1e-3)
    assert report["clipped_inputs"] == 0

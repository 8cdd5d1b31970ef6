import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from pulsegate.errors import PulsegateError
from pulsegate.instruments.gamma import metrics
from pulsegate.instruments.gamma.commands.generation import generate, generated_stream
from pulsegate.instruments.gamma.firmware.emulation import Spectrometer, front_end
from pulsegate.instruments.gamma.signals.detector import detector_of
from pulsegate.instruments.gamma.training import fitting, losses, model
from pulsegate.instruments.gamma.training import train as training
from pulsegate.instruments.gamma.training.dataset import make_frames
from support.spectrometer import builtin, changed

SMALL = {
    "instrument": "gamma",
    "frame_samples": 200_000,
    "network": {
        "channels": [4, 4],
        "head_channels": [8],
        "attention": False,
        "rate_embedding": False,
    },
    "training": {"frames": 32, "float_steps": 60, "quantized_steps": 4, "learning_rate": 0.02},
}


@pytest.fixture
def small(tmp_path):
    (tmp_path / "small.yaml").write_text(yaml.safe_dump(SMALL))
    return tmp_path / "small.yaml"


def small_frames(config):
    return make_frames(config, detector_of(builtin()), front_end(config), {}, seed=0)


def flat_loss(frames):
    return float(np.mean(losses.spectrum_loss(frames.spectrum, 0 * frames.spectrum)))


@pytest.mark.slow
def test_an_interrupted_fit_resumes_to_the_same_weights(small, tmp_path, monkeypatch):
    config = builtin(small).config
    frames, network = small_frames(config), model.new_model(config)
    start, save, epochs = network.get_weights(), fitting._save, []
    monkeypatch.setattr(fitting, "CHECKPOINT_STEPS", 5)

    def fit(folder, stop_after=None):
        def save_and_stop(network, folder, epoch, loss):
            save(network, folder, epoch, loss)
            epochs.append(epoch)
            if epoch == stop_after:
                raise KeyboardInterrupt

        monkeypatch.setattr(fitting, "_save", save_and_stop)
        network.set_weights(start)
        options = {"steps": 15, "batch_frames": 4, "learning_rate": 0.01, "seed": 0}
        fitting.fit(network, frames, checkpoints=tmp_path / folder, **options)
        return network.get_weights()

    with pytest.raises(KeyboardInterrupt):
        fit("broken", stop_after=2)
    resumed, whole = fit("broken"), fit("whole")
    assert epochs == [1, 2, 3, 1, 2, 3]
    for first, second in zip(resumed, whole, strict=True):
        assert first == pytest.approx(second, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_training_is_data_parallel_on_two_devices(backend, small, tmp_path):
    script = Path(__file__).parents[1] / "support" / "two_devices.py"
    command = [sys.executable, script, small, tmp_path / "out"]
    subprocess.run(command, env=os.environ | {"KERAS_BACKEND": backend}, check=True, timeout=600)
    provenance = builtin(tmp_path / "out").provenance
    assert (provenance["backend"], provenance["device"]) == (backend, "2 x cpu")
    assert provenance["quantized_loss"] < 0.75 * flat_loss(small_frames(builtin(small).config))


@pytest.mark.slow
def test_the_float_stage_learns_in_mixed_precision(small, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "CHECKPOINT_STEPS", 30)  # the loss is that of the last 30
    config = builtin(small).config
    model.keras.utils.set_random_seed(0)  # as `train` does
    network, frames = model.build_model(config, mixed=True), small_frames(config)
    assert network.get_layer("head0").compute_dtype == "float16"
    options = {"steps": 120, "batch_frames": 2, "learning_rate": 0.02, "seed": 0}
    assert fitting.fit(network, frames, checkpoints=tmp_path, **options) < 0.75 * flat_loss(frames)


@pytest.mark.slow
def test_a_recording_and_a_library_give_a_design_that_runs(tmp_path):
    other = changed(builtin(), frame_samples=400_000, adc={"baseline": 900, "polarity": "negative"})
    generate(other, tmp_path / "low.npy", source="Na-22", rate=0.002)
    (tmp_path / "library").mkdir()
    rows = "".join(f"{kev},{1000 - kev}\n" for kev in range(1000))
    (tmp_path / "library" / "slope.csv").write_text("energy_kev,counts\n" + rows)
    design = changed(builtin(), frame_samples=400_000)
    options = {"library": tmp_path / "library", "frames": 48, "steps": 100}
    training.train(design, [tmp_path / "low.npy"], tmp_path / "out", **options)

    trained = builtin(tmp_path / "out")
    assert (trained.provenance["data"], trained.provenance["library"]) == (["low.npy"], ["slope"])
    assert (trained.config.adc.baseline, detector_of(trained).measured) == (900, True)
    codes, truth = generated_stream(trained, source="Cs-137", rate=0.1)
    frame = Spectrometer(trained).frame(codes)
    assert metrics.kl(truth, frame.sharpened) < 0.5 * metrics.kl(
        truth, frame.views[0].matrix.sum(1)
    )
    assert frame.estimated_rate == pytest.approx(0.1, rel=0.15)


@pytest.mark.parametrize(("options", "words"), [({"frames": 3}, "frames"), ({"steps": 0}, "steps")])
def test_an_impossible_budget_is_refused(options, words, tmp_path):
    with pytest.raises(PulsegateError, match=f"{words} must be"):
        training.train(builtin(), [], tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_frames_depend_only_on_the_seed(small):
    first, second = (small_frames(builtin(small).config) for _ in range(2))
    assert np.array_equal(first.matrices[0], second.matrices[0])
    assert len(np.unique(first.spectrum, axis=0)) == len(first)

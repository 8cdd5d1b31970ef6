import json
import zipfile

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.instruments.tes.commands.comparison import compare
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.dense.layers import Dense, Stack
from pulsegate.instruments.tes.firmware.agreement import FloatTagger, score_errors
from pulsegate.instruments.tes.firmware.tagging import FirmwareTagger
from pulsegate.instruments.tes.signals.simulator import Detector
from pulsegate.instruments.tes.training.train import train
from support.tes import saved, simulate, tes_design
from tes_common import unsaturated

DENSE = {"kind": "dense"}


def signed_and_negative(codes):
    return (32767 - codes.astype(int)).astype(np.int16)


@pytest.mark.slow
def test_length_polarity_and_threshold_come_from_data_of_which_a_fifth_is_bad(tmp_path):
    keys = {"record_samples": 203, "fault_fraction": 0.2}  # the last block is not full
    file = saved(tmp_path, signed_and_negative(simulate(1200, **keys).codes))
    quick = {"steps": 500, "quantized_steps": 0}
    summary = train(
        tes_design(model=DENSE, training=quick), [file], tmp_path / "out", keep_fraction=0.9
    )
    assert (summary["record_samples"], summary["polarity"]) == (203, "negative")

    design, fresh = tes_design(tmp_path / "out"), simulate(2000, seed=2, **keys)
    codes = signed_and_negative(fresh.codes)
    tags = FirmwareTagger(design).tag(codes)
    assert tags.good[fresh.fault == 0].mean() == pytest.approx(0.9, abs=0.05)
    assert tags.good[fresh.fault != 0].mean() < 0.05
    reference = FloatTagger(design)
    assert score_errors(reference.scores(codes), tags.score, reference.settings).max() < 0.05

    trained = (tmp_path / "out" / "trained.json").read_text()
    assert json.loads(trained)["provenance"]["data"] == "records.npy"
    with zipfile.ZipFile(design.quantized_model) as model:
        assert b"Adam" not in model.read("config.json")


PAPER = {"model": DENSE | {"latent": 2, "output": "sigmoid"}, "score": {"kind": "paper"}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("noise_codes", "samples", "keys"), [(1, 128, {"model": DENSE}), (1e-9, 500, PAPER)]
)
def test_full_scale_pulses_with_little_or_no_noise_agree_with_float(
    tmp_path, noise_codes, samples, keys
):
    rng = np.random.default_rng(0)
    detector = Detector(Generator(record_samples=samples, noise_codes=noise_codes))

    def records(count):
        start = detector.presamples + rng.random(count) * (samples == 128)
        pulses = unsaturated(detector, rng.uniform(20_000, 60_000, count), start)
        return 2000 + pulses + detector.noise(count, rng)

    design = tes_design(training={"steps": 500, "quantized_steps": 0}, **keys)
    train(design, [saved(tmp_path, np.rint(records(600)))], tmp_path / "design")
    second = np.r_[np.zeros(300), np.geomspace(1, 500, 100), np.full(100, 500)]
    codes = np.rint(records(500) + unsaturated(detector, second, np.full(500, samples * 0.6)))
    design = tes_design(tmp_path / "design")
    assert compare(design, [saved(tmp_path, codes)], tmp_path / "report")["passed"]
    good = FirmwareTagger(design).tag(codes.astype(np.uint16)).good
    assert good[:300].mean() >= 0.99 and not good[400:].any()


@pytest.mark.slow
def test_records_too_noisy_to_score_leave_no_design(tmp_path):
    rng, detector = np.random.default_rng(0), Detector(Generator(record_samples=128))
    pulses = unsaturated(detector, np.full(200, 30_000), np.full(200, 32))
    file = saved(tmp_path, np.rint(15_000 + pulses + rng.normal(0, 3000, pulses.shape)))
    with pytest.raises(PulsegateError, match="too noisy"):
        train(
            tes_design(model=DENSE, training={"steps": 1, "quantized_steps": 0}),
            [file],
            tmp_path / "out",
        )
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_quantization_aware_training_repairs_an_error_and_never_adds_one():
    from pulsegate.instruments.tes.training.dense import quantization

    rng = np.random.default_rng(0)
    records = rng.random((200, 3)) @ rng.random((3, 40)) / 3
    layers = [
        Dense("hidden", rng.normal(0, 0.3, (40, 16)), rng.random(16), "relu"),
        Dense("output", rng.normal(0, 0.05, (16, 40)), rng.random(40) / 4, "linear"),
    ]
    wanted = Stack(layers)(records)
    layers = quantization.equalised(layers, records)
    assert Stack(layers)(records) == pytest.approx(wanted)
    model = quantization.quantized_autoencoder(layers, records, 8, 16)

    def error_after_training(target):
        before = np.std(model(records) - target)
        quantization.fine_tune(model, records, target, 8, 400, rng)
        return np.std(model(records) - target) / before

    assert error_after_training(wanted) <= 1
    assert error_after_training(wanted + rng.normal(0, 0.005, 40)) < 0.5

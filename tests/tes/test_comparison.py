import json

import numpy as np
import pytest

from pulsegate.instruments.tes.commands.comparison import compare
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.signals.simulator import Detector
from support.tes import FORMAT_1, saved, simulate, tes_design
from tes_common import unsaturated


@pytest.mark.parametrize(
    ("name", "layer"),
    [("tes", "reconstruction"), ("tes-paper", "encoder_1_out")],
)
def test_built_in_designs_pass_on_generated_records(tmp_path, name, layer):
    summary = compare(tes_design(name), [], tmp_path)
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert summary["passed"] and summary["records"] == 2000
    assert summary["verdict_agreement"] >= 0.99 and summary["greatest_score_error"] > 0
    page = (tmp_path / "index.html").read_text()
    assert page.count("data:image/png") == 6 and layer in page
    assert summary["fits_data"] and "Share kept against height and time" in page


def test_a_dense_design_with_filters_passes(tmp_path):
    file = saved(tmp_path, np.load(FORMAT_1.with_name("released.npz"))["codes"])
    summary = compare(tes_design(FORMAT_1), [file], tmp_path / "out")
    assert summary["passed"] and summary["greatest_score_error"] > 0
    assert "filters_out" in (tmp_path / "out" / "index.html").read_text()


def test_it_fails_outside_the_tolerance_and_covers_every_file(tmp_path):
    files = [saved(tmp_path, simulate(30, seed).codes, f"<i>{seed}.npy") for seed in (1, 2)]
    summary = compare(tes_design(tolerance={"score": 1e-6}), files, tmp_path / "out")
    assert not summary["passed"] and summary["records"] == 60
    assert "<i>" not in (tmp_path / "out" / "index.html").read_text()


def test_pulses_far_outside_the_training_range_stay_within_tolerance(tmp_path):
    rng, detector = np.random.default_rng(0), Detector(Generator())
    pulses = unsaturated(detector, np.geomspace(1, 50_000, 1000), np.full(1000, 256.5))
    file = saved(tmp_path, np.rint(6000 + pulses + detector.noise(1000, rng)))
    summary = compare(tes_design(), [file], tmp_path / "out")
    assert summary["passed"] and summary["unjudged"] > 100


def test_it_says_when_the_design_does_not_fit_the_data(tmp_path, caplog):
    file = saved(tmp_path, simulate(20, noise_codes=100).codes)
    assert not compare(tes_design(), [file], tmp_path / "out")["fits_data"]
    assert "tes does not fit these data" in caplog.text
    assert "does not fit these data" in (tmp_path / "out" / "index.html").read_text()


def test_a_file_of_constant_records_has_a_report(tmp_path):
    file = saved(tmp_path, np.full((3, 1024), 5, np.uint16))
    summary = compare(tes_design(), [file], tmp_path / "out")
    assert (summary["passed"], summary["good"], summary["flagged"]) == (True, 0, 3)

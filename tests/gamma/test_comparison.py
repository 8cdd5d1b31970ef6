import json
from dataclasses import replace

import numpy as np
import pytest

from pulsegate.instruments.gamma import reference
from pulsegate.instruments.gamma.commands import comparison
from pulsegate.instruments.gamma.commands.baselines import METHODS
from pulsegate.instruments.gamma.commands.comparison import compare
from pulsegate.instruments.gamma.commands.generation import generate
from support.spectrometer import builtin, changed, stream


def test_a_generated_file_is_held_against_its_truth(tmp_path):
    generate(builtin(), tmp_path / "co.npy", source="Co-60", rate=0.15, frames=2)
    summary = compare(builtin(), [tmp_path / "co.npy"], tmp_path / "report", baselines=True)

    written = json.loads((tmp_path / "report/summary.json").read_text())
    assert (written["passed"], written["frames"]) == (True, 2)
    [figures] = summary["streams"]
    methods = figures["methods"]
    assert methods.keys() == {"fixed point", "float", "sharpened", *METHODS}
    assert figures["measured_against"] == "truth"
    assert figures["estimated_rate_per_sample"] == pytest.approx(0.15, rel=0.05)
    assert methods["fixed point"]["kl"] < 0.2 * methods["uncorrected"]["kl"]
    [line] = [p for p in methods["fixed point"]["peaks"] if abs(p["energy_kev"] - 1332.5) < 2]
    assert abs(line["error_kev"]) < 2
    assert abs(line["pull"]) < 3
    assert 0.003 < line["net_area_sigma"] / line["true_net_area"] < 0.03
    assert line["pull"] == (line["net_area"] - line["true_net_area"]) / line["net_area_sigma"]
    assert (tmp_path / "report/index.html").read_text().count("<img") == 4


def test_a_tolerance_that_is_missed_fails_and_an_empty_stream_does_not_break_the_page(tmp_path):
    files = [tmp_path / "<b>$x$.npy", tmp_path / "empty.npy"]
    np.save(files[0], stream()[:300_000])
    np.save(files[1], np.zeros(1000, np.int16))
    strict = changed(builtin(), tolerance={"spectrum_kl": 1e-12})
    summary = compare(strict, files, tmp_path / "report")

    assert not summary["passed"]
    assert summary["front_end_exact"]
    assert summary["streams"][0]["measured_against"] == "float"
    assert summary["streams"][1]["methods"]["fixed point"]["counts"] == 0
    assert "&lt;b&gt;$x$.npy" in (tmp_path / "report/index.html").read_text()


def test_a_front_end_that_differs_from_numpy_fails(tmp_path, monkeypatch):
    exact = reference.histograms
    monkeypatch.setattr(
        comparison.reference, "histograms", lambda *a: [replace(v, idle=-1) for v in exact(*a)]
    )
    np.save(tmp_path / "in.npy", stream()[:300_000])
    assert not compare(builtin(), [tmp_path / "in.npy"], tmp_path / "report")["passed"]
    assert "the counter raw_idle is" in (tmp_path / "report/index.html").read_text()

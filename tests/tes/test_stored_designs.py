"""Designs of earlier releases, beside the results that those releases gave."""

import numpy as np
import pytest

import pulsegate
from support.tes import FORMAT_1, tes_design

FORMAT_2 = FORMAT_1.with_name("format-2")
STORED = np.load(FORMAT_2 / "results.npz")


@pytest.mark.parametrize(
    ("name", "design"), [("tes", FORMAT_1), ("tes-paper", FORMAT_1.with_name("format-1-paper"))]
)
def test_format_1_designs_give_their_scores(name, design):
    released = np.load(FORMAT_1.with_name("released.npz"))
    columns = pulsegate.run(design, released["codes"])["columns"]
    assert list(columns) == ["record", "score", "good", "flags"]
    assert np.array_equal(columns["score"], released[name])
    threshold = tes_design(design).learned["threshold"]
    assert np.array_equal(columns["good"], released[name] <= threshold)
    assert 0 < columns["good"].sum() < len(columns["good"])


def test_a_dense_design_of_format_2_gives_its_scores():
    columns = pulsegate.run(FORMAT_2 / "dense", STORED["records"])["columns"]
    for name in ("score", "good", "flags"):
        assert np.array_equal(columns[name], STORED[f"dense.{name}"])


@pytest.mark.parametrize(("name", "data"), [("blocks", "records"), ("channels", "stream")])
def test_a_block_design_of_format_2_gives_its_heights_and_verdicts(name, data):
    columns = pulsegate.run(FORMAT_2 / name, STORED[data])["columns"]
    # In a stream, a second pulse has a result of its own, so only the good ones are as stored.
    now, then = (columns["good"], STORED[f"{name}.good"]) if data == "stream" else (..., ...)
    for figure in ("height", "baseline", "arrival_samples"):
        assert np.array_equal(columns[figure][now], STORED[f"{name}.{figure}"][then])
    if data == "records":
        assert np.mean(columns["good"] == STORED[f"{name}.good"]) >= 0.99

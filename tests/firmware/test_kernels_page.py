"""Follows "Adding a kernel" in docs/kernels.md."""

import re
import runpy
from pathlib import Path

import numpy as np

PAGE = Path(__file__).parents[2] / "docs" / "kernels.md"


def test_the_listings_make_a_core_that_works(tmp_path):
    listings = dict(re.findall(r"```(cpp|python)\n(.*?)```", PAGE.read_text(), re.DOTALL))
    (tmp_path / "difference.hpp").write_text(listings["cpp"])
    (tmp_path / "script.py").write_text(listings["python"])
    names = runpy.run_path(str(tmp_path / "script.py"))
    slopes = np.diff(names["codes"], prepend=0)
    assert names["run"].outputs["slopes"].data.tolist() == slopes.tolist()

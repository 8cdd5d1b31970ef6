import base64
import json
import re
from pathlib import Path

import numpy as np

from pulsegate.files.reports import Page

NAME = '<script>"$_$"</script>.ljh'


def test_the_page_is_self_contained_and_escaped_with_the_verdict_first(tmp_path):
    page = Page(NAME, passed=False, verdict=f"{NAME} differs.")
    page.facts({NAME: NAME, "Records": np.int64(12300)})
    page.section(NAME, NAME)
    page.table([{"Layer": NAME, "Error": np.float32(0.00123456)}, {"Error": np.nan}], NAME)
    with page.figure(NAME, columns=2) as (left, right):
        left.semilogy([1, 100], label=NAME)
        left.legend()
        right.set(title=NAME, xlabel=NAME)
    page.write(tmp_path, {})
    html = (tmp_path / "index.html").read_text()
    assert "<script" not in html and "&lt;script&gt;" in html
    assert html.index("Failed.") < html.index("12,300") < html.index(">0.001235<")
    [source] = re.findall(r'(?:src|href)="(.*?)"', html)
    assert base64.b64decode(source.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")


def test_the_summary_is_strict_json(tmp_path):
    summary = {"passed": np.True_, "kl": np.array([0.5, np.inf]), "file": Path("a"), "x": np.nan}
    Page("", passed=True, verdict="").write(tmp_path, summary)
    written = json.loads((tmp_path / "summary.json").read_text())
    assert written == {"passed": True, "kl": [0.5, None], "file": "a", "x": None}

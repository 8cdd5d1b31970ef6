"""A report: the verdict first, then text, tables and figures, in one file that needs no network."""

import base64
import io
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from .figures import keep_labels_plain, styled_figure

REPORT_FILES = ("index.html", "summary.json")


class Page:
    """Blocks appear in the order in which they are added. All text is escaped."""

    def __init__(self, title: str, *, passed: bool, verdict: str) -> None:
        self._head = {"title": title, "passed": passed, "verdict": verdict}
        self._blocks: list[dict[str, Any]] = []

    def section(self, heading: str, text: str = "") -> None:
        self._blocks.append({"kind": "section", "heading": heading})
        if text:
            self.text(text)

    def text(self, text: str) -> None:
        self._blocks.append({"kind": "text", "text": text})

    def facts(self, facts: Mapping[str, Any]) -> None:
        self._blocks.append({"kind": "facts", "facts": plain(facts)})

    def table(self, rows: Sequence[Mapping[str, Any]], caption: str = "") -> None:
        """The rows' keys are the headings."""
        rows = plain(rows)
        numeric = {
            key: not any(isinstance(row.get(key), str | bool) for row in rows)
            for key in dict.fromkeys(key for row in rows for key in row)
        }
        self._blocks.append({"kind": "table", "rows": rows, "numeric": numeric, "caption": caption})

    @contextmanager
    def figure(
        self, caption: str, *, rows: int = 1, columns: int = 1, height: float = 3.2, **options: Any
    ) -> Iterator[Any]:
        """Yield axes, as `Figure.subplots(rows, columns, **options)` does. `height`: inches."""
        image = io.BytesIO()
        with styled_figure(height) as figure:
            yield figure.subplots(rows, columns, **options)
            keep_labels_plain(figure)
            figure.savefig(image, format="png", metadata={"Software": None})
        png = base64.b64encode(image.getvalue()).decode()
        self._blocks.append({"kind": "figure", "png": png, "caption": caption})

    def write(self, folder: Path, summary: Mapping[str, Any]) -> None:
        import jinja2

        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
        )
        templates.filters["shown"] = shown
        html = templates.get_template("page.html").render(self._head, blocks=self._blocks)
        page_name, summary_name = REPORT_FILES
        (folder / page_name).write_text(html, encoding="utf-8", errors="replace")
        (folder / summary_name).write_text(json.dumps(plain(summary), indent=1) + "\n")


def plain(value: Any) -> Any:
    """`value` in the types of strict JSON, which has no NaN or infinity: they become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, PurePath) else value


def shown(value: Any) -> str:
    """A plain value as a reader wants it: four significant digits, or a whole number."""
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return ", ".join(map(shown, value)) if isinstance(value, list) else str(value)

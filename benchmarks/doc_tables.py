"""Writing a benchmark's results into the manual."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"


def publish(page: str, name: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Print the rows as a table, and put it between <!-- name --> and <!-- /name --> in a page."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    table = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    print(table, flush=True)
    path = DOCS / page
    text, found = re.subn(
        f"(<!-- {name} -->\n).*?(<!-- /{name} -->)",
        lambda match: f"{match[1]}\n{table}\n{match[2]}",
        path.read_text(),
        flags=re.DOTALL,
    )
    if found != 1:
        raise SystemExit(f"{path} must have one place marked <!-- {name} -->")
    path.write_text(text)

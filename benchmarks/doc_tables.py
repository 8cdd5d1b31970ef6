"""Writing a benchmark's tables to benchmarks/results/."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
RESULTS = ROOT / "benchmarks" / "results"


def publish(page: str, name: str, rows: Sequence[Mapping[str, object]], method: str = "") -> None:
    """Print the rows as a table, and make it the section `name` of a page of results.

    `method` says how the table was measured. The page's other sections are kept.
    """
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    table = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    print(table, flush=True)
    path = RESULTS / page
    text = path.read_text() if path.exists() else f"# {path.stem}\n"
    title, *parts = re.split(r"^## (.*)\n", text, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    sections[name] = f"{method.strip()}\n\n{table}"
    blocks = [title, *(f"## {head}\n\n{body.strip()}" for head, body in sections.items())]
    RESULTS.mkdir(exist_ok=True)
    path.write_text("\n\n".join(block.strip() for block in blocks) + "\n")

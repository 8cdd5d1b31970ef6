"""Writing a benchmark's tables to benchmarks/results/."""

import inspect
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
RESULTS = ROOT / "benchmarks" / "results"


def data_folder() -> Path:
    if not os.environ.get("PULSEGATE_DATA"):
        raise SystemExit("PULSEGATE_DATA must name the folder of public recordings and spectra")
    return Path(os.environ["PULSEGATE_DATA"])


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


def publish_tables(
    page: str, tables: Mapping[str, Callable[[Path], Iterable[Mapping[str, object]]]]
) -> None:
    """Measure the tables that the command line names, or all, each in a scratch folder.

    A table's docstring is its method.
    """
    names = sys.argv[1:] or list(tables)
    if not set(names) <= set(tables):
        raise SystemExit(f"the tables are {', '.join(tables)}")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            rows = list(tables[name](Path(scratch)))
        publish(page, name, rows, inspect.getdoc(tables[name]) or "")

"""`make bench`: run every benchmark that publishes a table, and resume after an interruption."""

import ast
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from doc_tables import ROOT
from pulsegate.cache import digest

MEASURED = ("python", "hls", "sim", "firmware_configs", "benchmarks/*.py")


def jobs(folder: Path) -> Iterator[list[str]]:
    """Each script's name, with one of its tables if it lists them in `TABLES`."""
    for script in sorted(folder.glob("*.py")):
        text = script.read_text()
        if script.name == Path(__file__).name or "publish" not in text or "__main__" not in text:
            continue
        yield from [[script.name, table] for table in _tables(text)] or [[script.name]]


def _tables(source: str) -> list[str]:
    """Read without importing the script, which can take long or need what is not installed."""
    for node in ast.parse(source).body:
        match node:
            case ast.Assign(targets=[ast.Name(id="TABLES")], value=ast.Dict(keys=keys)):
                return [str(key.value) for key in keys if isinstance(key, ast.Constant)]
    return []


def measure(folder: Path, finished: Path) -> list[str]:
    """Run the jobs that have no mark in `finished`, and return those that failed."""
    finished.mkdir(parents=True, exist_ok=True)
    failed = []
    for script, *table in jobs(folder):
        name = " ".join([script, *table])
        if (finished / name).exists():
            continue
        print(f"== {name}", flush=True)
        if subprocess.run([sys.executable, folder / script, *table]).returncode:
            failed.append(name)
        else:
            (finished / name).touch()
    return failed


def version(patterns: Sequence[str] = MEASURED) -> str:
    """A change to what is measured starts the measurements again."""
    listed = subprocess.check_output(["git", "ls-files", "-z", *patterns], cwd=ROOT, text=True)
    return digest(ROOT / name for name in listed.split("\0") if (ROOT / name).is_file())


if __name__ == "__main__":
    failures = measure(ROOT / "benchmarks", ROOT / "build" / "bench" / version())
    sys.exit(f"failed: {', '.join(failures)}" if failures else 0)

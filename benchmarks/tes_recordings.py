"""Three real recordings through `train`, `sim` and `compare`: docs/tes.md.

python benchmarks/tes_recordings.py DATA_FOLDER
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from doc_tables import publish
from tes_common import RECORDINGS


def pulsegate(*arguments: str | Path) -> float:
    """Run a command, which must succeed. Returns its CPU seconds."""
    before = os.times()
    subprocess.run([sys.executable, "-m", "pulsegate", *arguments], check=True)
    after = os.times()
    return (after.children_user + after.children_system) - (
        before.children_user + before.children_system
    )


def examine(file: Path, scratch: Path) -> dict[str, object]:
    design = scratch / "design"
    seconds = pulsegate("train", "tes", "--data", file, "--out", design)
    pulsegate("sim", design, file, "--out", scratch / "sim")
    pulsegate("compare", design, file, "--out", scratch / "report")
    learned = json.loads((design / "trained.json").read_text())
    summary = json.loads((scratch / "report/summary.json").read_text())
    return {
        "Records x samples": f"{summary['records']} x {learned['learned']['record_samples']}",
        "`train` (CPU s)": f"{seconds:.1f}",
        "RTL tests passed": (scratch / "sim/junit.xml").read_text().count("<testcase"),
        "Tagged good": f"{summary['good'] / summary['records']:.1%}",
        "Verdicts as in float": f"{summary['verdict_agreement']:.1%}",
        "Greatest score error": f"{summary['greatest_score_error']:.2%}",
    }


def main(data: Path) -> None:
    rows = []
    for name, (path, _) in RECORDINGS.items():
        with tempfile.TemporaryDirectory() as scratch:
            rows.append({"Recording": name, **examine(data / "tes/mass" / path, Path(scratch))})
    publish("tes.md", "recordings", rows)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]))

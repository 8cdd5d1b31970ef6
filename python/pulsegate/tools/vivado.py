"""Run a project's script in Vivado."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from .processes import first_error, run_logged


def has_vivado() -> bool:
    return shutil.which("vivado") is not None


def run_vivado(script: Path, products: Sequence[Path], log: Path) -> str | None:
    """Run in the log's folder. Returns why the script did not make its products, if it did not."""
    program = os.path.abspath(shutil.which("vivado") or "vivado")  # noqa: PTH100, it may be a link
    status = run_logged([program, "-mode", "batch", "-nolog", "-source", script.name], log)
    if status:
        return first_error(log.read_text(errors="replace"))
    return next((f"it wrote no {path.name}" for path in products if not path.exists()), None)

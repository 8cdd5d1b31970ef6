"""Work that all channels share, between each one's draft and its result."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .tasks import Task
from .workers import Call, work_through


class Together(NamedTuple):
    draft: Call  # its result is a file, if the channel takes part
    join: Callable[[str, Sequence[Path]], None]  # a design, and the drafts that were made with it
    finish: Callable[[str, Path, Path, Path], Mapping[str, Any]]  # design, file, draft, result


@contextmanager
def drafted(together: Together, tasks: list[Task], work: Path, jobs: int | None) -> Iterator[Call]:
    """Gives the call that finishes a channel. One whose draft failed fails again there."""
    shutil.rmtree(folder := work / "drafts", ignore_errors=True)
    (folder / "journals").mkdir(parents=True)
    try:
        drafts = [
            replace(
                task,
                result=_draft_of(folder, task.file),
                journal=folder / "journals" / task.journal.name,
            )
            for task in tasks
        ]
        work_through(together.draft, drafts, jobs, "select")
        by_design: dict[str, list[Path]] = {}
        for task in drafts:
            if task.row()["status"] != "done":
                task.result.unlink(missing_ok=True)
            elif task.result.exists():
                by_design.setdefault(task.design, []).append(task.result)
        for design, files in by_design.items():
            together.join(design, files)
        yield partial(_finish, together, folder)
    finally:
        shutil.rmtree(folder)


def _finish(
    together: Together, folder: Path, design: str, file: Path, out: Path
) -> Mapping[str, Any]:
    return together.finish(design, file, _draft_of(folder, file), out)


def _draft_of(folder: Path, file: Path) -> Path:
    return folder / file.name

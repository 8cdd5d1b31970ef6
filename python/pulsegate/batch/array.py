"""One call on every channel of an array, and the overview of what became of them."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pulsegate.cache import digest
from pulsegate.designs import Design, builtin_names
from pulsegate.errors import PulsegateError
from pulsegate.files.output import atomic_file, work_folder
from pulsegate.files.recordings.ljh import channel_in_name
from pulsegate.files.results import csv_line

from .channels import channel_design, channel_files, is_array_design
from .drafts import Together, drafted
from .stale import STALE, set_aside
from .tasks import Row, Task, design_digest, failure, file_digest, options_digest
from .workers import Call, cluster, work_through

log = logging.getLogger("pulsegate")


def process_array(
    call: Call,
    design: str | Path,
    folder: str | Path,
    out: str | Path,
    *,
    command: str,
    load: Callable[[str], Design[Any]],
    suffix: str = "",
    options: Mapping[str, Any] | None = None,
    copies: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    together: Together | None = None,
) -> Row:
    """Make `out/<file's stem><suffix>` of each channel file by `call`, and an overview table.

    A channel is skipped if its result is there, and its file, design and `options` are unchanged.
    One that fails gets its error in the overview. The summary counts them, and lists the
    other channels' `results`.
    `copies` is a folder in which `call` also writes a file under each channel file's name.
    `together` is done for all the channels that are not skipped, before any `call`.
    """
    if jobs is not None and jobs < 1:
        raise PulsegateError(f"--jobs must be at least 1, not {jobs}")
    files, out = channel_files(Path(folder)), Path(out)
    design_of = _pairing(str(design), load)
    overview = out / ("overview.csv" if command == "run" else f"{command}-overview.csv")
    if out.exists() and not out.is_dir():
        raise PulsegateError(f"{out} is a file, and an array's results need a folder")
    if out.exists() and out.samefile(folder) and files[0].suffix.lower() != ".ljh":
        raise PulsegateError(f"results in {out} would be taken for channels: choose another folder")
    with cluster(scheduler), atomic_file(overview, inputs=files) as temporary:
        journals = work_folder(out, f"{command}-channels")
        common = [version("pulsegate"), options_digest(options or {}, copies)]
        stems = Counter(file.stem for file in files)
        rows: dict[Path, Row] = {}
        tasks = []
        results = {
            file: out.absolute() / ((file.stem if stems[file.stem] == 1 else file.name) + suffix)
            for file in files
        }
        for file in files:
            try:
                name, identity = design_of(file)
                key = digest([identity, file_digest(file), *common])
            except (PulsegateError, OSError) as error:
                rows[file] = failure(error)
                continue
            copy, journal = (
                copies and copies / file.name,
                journals / digest([os.fsencode(file.name)]),
            )
            tasks.append(Task(name, file.absolute(), results[file], copy, journal, key))
        pending = [task for task in tasks if not task.is_finished()]
        with drafted(together, pending, journals, jobs) if together else nullcontext(call) as each:
            work_through(each, pending, jobs, command)
        rows |= {Path(folder, task.file.name): task.row() for task in tasks}
        failed = [file for file in files if rows[file]["status"] == "failed"]
        for file in failed:
            if set_aside(results[file], copies and copies / file.name, file, command):
                rows[file]["error"] += f" (its earlier result is now in {STALE}/)"
        _write_overview(temporary, {file: rows[file] for file in files})
    if noted := sum(bool(row.get("notes")) for row in rows.values()):
        log.warning("%s has warnings on %d of the channels", overview, noted)
    for file in failed:
        cause = rows[file]["error"].rpartition(f"{file.name}: ")[2]
        log.warning("%s failed: %s", file.name, cause)
    return {
        "channels": len(files),
        "reused": len(tasks) - len(pending),
        "failed": len(failed),
        "passed": not failed and all(row.get("passed", True) for row in rows.values()),
        "overview": str(overview),
        "results": [results[file] for file in files if file not in failed],
    }


def _pairing(design: str, load: Callable[[str], Design[Any]]) -> Callable[[Path], tuple[str, str]]:
    """A function that gives a file's design, and a digest of that design."""
    if not is_array_design(design):
        identity = design_digest(load(design))
        # Workers may have another working folder; a built-in's name is not a path.
        name = design if design in builtin_names() else str(Path(design).absolute())
        return lambda file: (name, identity)

    def design_of(file: Path) -> tuple[str, str]:
        name = str(channel_design(design, file))
        return name, design_digest(load(name))

    return design_of


def _write_overview(path: Path, rows: Mapping[Path, Row]) -> None:
    table = [
        {
            **row,
            "channel": int(number) if (number := channel_in_name(file)) else None,
            "file": file.name,
        }
        for file, row in rows.items()
    ]
    first, last = ["channel", "file", "status"], ["error", "notes"]
    scalars = (key for row in table for key in row if not isinstance(row[key], dict | list))
    columns = first + [key for key in dict.fromkeys(scalars) if key not in first + last] + last
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.write(csv_line(columns))
        file.writelines(csv_line(row.get(key) for key in columns) for row in table)

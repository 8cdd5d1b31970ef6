"""One channel's work, and the journal by which a later run knows that it is done."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pulsegate.cache import digest
from pulsegate.designs import Design
from pulsegate.files.output import fingerprint
from pulsegate.files.recordings.reading import sidecar_path

Row = dict[str, Any]


@dataclass(frozen=True)
class Task:
    design: str
    file: Path
    result: Path
    copy: Path | None  # a second result, elsewhere
    journal: Path  # what became of the last attempt
    key: str  # of all that the result depends on

    def record(self, row: Row) -> None:
        files = self._results() if row["status"] == "done" else {}
        temporary = self.journal.with_suffix(".new")
        temporary.write_text(json.dumps({"key": self.key, "row": row, "files": files}))
        temporary.replace(self.journal)

    def row(self) -> Row:
        """What the last attempt recorded; empty if there was none."""
        return self._entry().get("row", {})

    def is_finished(self) -> bool:
        entry = self._entry()
        if entry.get("key") != self.key or entry["row"]["status"] != "done":
            return False
        return entry["files"].items() <= self._results().items()

    def _entry(self) -> dict[str, Any]:
        try:
            return json.loads(self.journal.read_bytes())
        except (OSError, ValueError):
            return {}

    def _results(self) -> dict[str, str]:
        copied = {"../copy": fingerprint(self.copy)} if self.copy and self.copy.is_file() else {}
        return _contents(self.result) | copied


def failure(error: object) -> Row:
    return {"status": "failed", "error": str(error)}


def file_digest(file: Path) -> str:
    stamps = [source.stat() for source in (file, sidecar_path(file)) if source.exists()]
    return digest(f"{stamp.st_size} {stamp.st_mtime_ns}" for stamp in stamps)


def design_digest(design: Design[Any]) -> str:
    """Of the config, the weights, and any file that the config names, such as a user's model."""
    config, folder = design.config, design.folder
    files = [Path(design.name).parent / value for _, value in config if isinstance(value, str)]
    if folder:
        files += sorted({*folder.glob("*.keras"), *folder.glob("*.np[yz]")})
    return digest([config.model_dump_json(), repr(design.learned), *filter(Path.is_file, files)])


def options_digest(options: Mapping[str, Any], copies: Path | None) -> str:
    """Of the options, and of the files that they name as input."""
    sources = [value for value in options.values() if isinstance(value, Path) and value != copies]
    return digest([repr(sorted(options.items())), *(repr(_contents(s)) for s in sorted(sources))])


def _contents(path: Path) -> dict[str, str]:
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return {os.path.relpath(file, path): fingerprint(file) for file in files if file.is_file()}

"""A failed channel's earlier result, which must not be taken for this run's, nor be lost."""

from contextlib import suppress
from pathlib import Path

from pulsegate.files.output.ownership import hidden, is_ours, read_manifest
from pulsegate.files.spectra import frames_table_of

STALE = "stale"


def set_aside(result: Path, copy: Path | None, source: Path, command: str) -> bool:
    """Move the command's own files into `stale/` beside the result. True if there were any.

    A result that the user has edited stays: it is theirs, and why the channel failed.
    """
    moves = []
    manifest = read_manifest(result, command)
    kept = {result / name: marks for name, marks in manifest.items() if (result / name).exists()}
    if kept and all(is_ours(file, marks) for file, marks in kept.items()):
        moves += [(file, result.parent) for file in [*kept, hidden(result, command, "files")]]
    singles = [result, frames_table_of(result)] if is_ours(result) else []
    for file in singles + ([copy] if copy else []):
        if is_ours(file) and file.resolve() != source.resolve():
            moves.append((file, file.parent))
    for file, folder in moves:
        destination = folder / STALE / file.relative_to(folder)
        destination.parent.mkdir(parents=True, exist_ok=True)
        file.replace(destination)
    with suppress(OSError):
        result.rmdir()
    return bool(moves)

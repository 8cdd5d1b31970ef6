"""Frames' spectra as CSV, N42 or SPE, written as they arrive.

SpecUtils would hold every frame in memory, and in 32-bit floats, which lose counts past 2**24.
"""

import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source, files_among
from pulsegate.files.output import atomic_file, atomic_folder, is_ours, is_stream
from pulsegate.files.results import csv_line

from .n42 import write_n42
from .spe import spe_text
from .spectrum import Spectrum

_SUFFIXES = (".csv", ".txt", "", ".n42", ".spe")
_FRAMES = ".frames.csv"


def write_spectra(
    path: str | Path,
    frames: Iterable[Spectrum],
    *,
    summed: bool = False,
    inputs: Sequence[str | Source] = (),
) -> None:
    """Write each frame, or their sum, in the format of the suffix, and NAME.frames.csv beside it.

    An SPE file holds one spectrum: the sum. Its frames go in the folder NAME_frames. A frame
    that is left out has a row in NAME.frames.csv, and no spectrum.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES and not is_stream(path):
        raise PulsegateError(f"{path}: spectra are written as .csv, .n42 or .spe")
    # Both N42 and SPE demand a date. Streams carry none, so their file's stands in.
    dates = [file.stat().st_mtime for file in files_among(inputs)]
    date = datetime.fromtimestamp(dates[0], UTC) if dates else datetime.now(UTC)
    with ExitStack() as stack:
        temporary = stack.enter_context(atomic_file(path, inputs=inputs))
        if not is_stream(path):
            table = stack.enter_context(_frames_table(path, inputs))
            frames = _tabulated(frames, table)
        folder = path.with_name(f"{path.stem}_frames")
        if suffix == ".spe" and not summed:
            staging = stack.enter_context(atomic_folder(folder, "run", writes=["frame*.spe"]))
            frames = _saved_singly(frames, staging, date)
        elif suffix == ".spe" and any(folder.glob("frame*.spe")):
            stack.enter_context(atomic_folder(folder, "run"))  # an earlier run's frames go
        frames = _spectra(frames, summed or suffix == ".spe")
        with temporary.open("w") as file:
            if suffix == ".spe":
                file.writelines(spe_text(total, date) for total in frames)
            elif suffix == ".n42":
                write_n42(file, frames, date)
            else:
                _write_csv(file, frames)


def frames_table_of(result: Path) -> Path:
    """NAME.frames.csv; or NAME.n42.frames.csv, where that is another format's of the same NAME."""
    long = _long_name(result)
    return long if long.exists() else result.with_suffix(_FRAMES)


def _long_name(result: Path) -> Path:
    return result.with_name(f"{result.stem}{result.suffix or '.text'}{_FRAMES}")


@contextmanager
def _frames_table(result: Path, inputs: Sequence[str | Source]) -> Iterator[Path]:
    """Of the results that share a name, the CSV file or else the first has NAME.frames.csv."""
    short, long = result.with_suffix(_FRAMES), _long_name(result)
    others = {result.with_suffix(s) for suffix in _SUFFIXES for s in (suffix, suffix.upper())}
    owners = [o for o in others - {result} if frames_table_of(o) == short and is_ours(o)]
    shared = bool(owners) and short.exists()
    table = long if shared and result.suffix != ".csv" else short
    with atomic_file(table, inputs=inputs) as temporary:
        yield temporary
        if shared and table == short:
            with atomic_file(_long_name(owners[0])) as copy:
                shutil.copyfile(short, copy)
    if table == short and is_ours(long):
        long.unlink()
    if shared:
        moved = owners[0] if table == short else result
        logging.getLogger("pulsegate").warning("%s has its frames in %s", moved, _long_name(moved))


def spectra_columns(
    frames: Iterable[Spectrum], *, summed: bool = False
) -> dict[str, dict[str, np.ndarray]]:
    """The columns of the CSV file and of NAME.frames.csv, as arrays."""
    frames = list(frames)
    rows = [_frame_row(number, frame) for number, frame in enumerate(frames)]
    parts = [
        {"frame": np.full(len(frame.counts), number), **_axis(frame), **_values(frame)}
        for number, frame in _kept(_spectra(frames, summed))
    ]
    return {
        "columns": {name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
        "frame_columns": {name: np.array([row[name] for row in rows]) for name in rows[0]},
    }


def _spectra(frames: Iterable[Spectrum], summed: bool) -> Iterator[Spectrum]:
    """The frames, or their sum. At least one must count."""
    total, kept = None, False
    for frame in frames:
        kept |= not frame.left_out
        if summed:
            total = frame if total is None else total + frame
        else:
            yield frame
    if not kept:
        raise PulsegateError("there is no spectrum: the data hold no frame that can be used")
    if total is not None:
        yield total


def _kept(frames: Iterable[Spectrum]) -> Iterator[tuple[int, Spectrum]]:
    return ((number, frame) for number, frame in enumerate(frames) if not frame.left_out)


def _axis(spectrum: Spectrum) -> dict[str, np.ndarray]:
    if spectrum.edges_kev is None:
        return {"channel": np.arange(len(spectrum.counts))}
    return {"energy_kev": spectrum.centres_kev}


def _values(spectrum: Spectrum) -> dict[str, np.ndarray]:
    if spectrum.variance is None:
        return {"counts": spectrum.counts}
    return {"counts": spectrum.counts, "sigma": np.sqrt(spectrum.variance)}


def _frame_row(number: int, frame: Spectrum) -> dict[str, object]:
    return {
        "frame": number,
        "live_time_s": 0.0 if frame.left_out else frame.live_time_s,
        "real_time_s": frame.real_time_s,
        **frame.columns,
        "left_out": int(frame.left_out),
    }


def _tabulated(frames: Iterable[Spectrum], path: Path) -> Iterator[Spectrum]:
    with path.open("w", encoding="utf-8") as file:
        for number, frame in enumerate(frames):
            row = _frame_row(number, frame)
            file.write((csv_line(row) if number == 0 else "") + csv_line(row.values()))
            yield frame


def _saved_singly(frames: Iterable[Spectrum], folder: Path, date: datetime) -> Iterator[Spectrum]:
    for number, frame in enumerate(frames):
        if not frame.left_out:
            (folder / f"frame{number:05}.spe").write_text(spe_text(frame, date))
        yield frame


def _write_csv(file: TextIO, frames: Iterable[Spectrum]) -> None:
    template = ""
    for number, frame in _kept(frames):
        values = _values(frame)
        if not template:
            [(name, positions)] = _axis(frame).items()
            file.write(csv_line(["frame", name, *values]))
            cells = "%.12g,%.6g" if "sigma" in values else "%.12g"
            template = "".join(f"#,{position:.9g},{cells}\n" for position in positions)
        numbers = np.column_stack(list(values.values())).ravel().tolist()
        file.write(template.replace("#", str(number)) % tuple(numbers))

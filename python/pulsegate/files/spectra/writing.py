"""Frames' spectra as CSV, N42 or SPE, written as they arrive.

SpecUtils would hold every frame in memory, and in 32-bit floats, which lose counts past 2**24.
"""

import logging
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source, files_among
from pulsegate.files.output import atomic_file, atomic_folder, is_ours, is_stream, outdating
from pulsegate.files.results import csv_line

from .n42 import N42Text
from .spe import spe_text
from .spectrum import Spectrum

_SUFFIXES = (".csv", ".txt", "", ".n42", ".spe")
_FRAMES = ".frames.csv"
_CELLS = {"counts": "%.12g", "sigma": "%.6g", "systematic": "%.6g", "sharpened": "%.12g"}
_NO_SPECTRUM = "there is no spectrum: the data hold no frame that can be used"


def write_spectra(
    path: str | Path,
    frames: Iterable[Spectrum],
    *,
    summed: bool = False,
    inputs: Sequence[str | Source] = (),
    keep_flagged: bool = False,
) -> None:
    """Write each frame, or their sum, in the format of the suffix, and NAME.frames.csv beside it.

    An SPE file holds one spectrum: the sum. Its frames go in the folder NAME_frames. A frame
    that is left out has a row in NAME.frames.csv, and no spectrum. With `keep_flagged` such
    frames go in a file of their own, `flagged_file(path)`.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES and not is_stream(path):
        raise PulsegateError(f"{path}: spectra are written as .csv, .n42 or .spe")
    # Both N42 and SPE demand a date. Streams carry none, so their file's stands in.
    dates = [file.stat().st_mtime for file in files_among(inputs)]
    date = datetime.fromtimestamp(dates[0], UTC) if dates else datetime.now(UTC)
    as_sum, folder = summed or suffix == ".spe", path.with_name(f"{path.stem}_frames")
    keep_flagged &= not is_stream(path)
    with ExitStack() as stack:
        add = stack.enter_context(_spectra_file(path, as_sum, date, inputs))
        if keep_flagged:
            keep = stack.enter_context(_spectra_file(flagged_file(path), as_sum, date, inputs))
        if not is_stream(path):
            table = stack.enter_context(_frames_table(path, inputs))
            frames = _tabulated(frames, table)
        if suffix == ".spe" and not summed:
            staging = stack.enter_context(atomic_folder(folder, "run", writes=["frame*.spe"]))
            frames = _saved_singly(frames, staging, date)
        elif suffix == ".spe" and any(folder.glob("frame*.spe")):
            stack.enter_context(atomic_folder(folder, "run"))  # an earlier run's frames go
        written = 0
        for frame in frames:
            written += add(frame)
            if keep_flagged:
                written += keep(_if_flagged(frame))
        if not written:
            raise PulsegateError(_NO_SPECTRUM)


def flagged_file(result: Path) -> Path:
    return result.with_stem(f"{result.stem}.flagged")


def _if_flagged(frame: Spectrum) -> Spectrum:
    """The frame as the file of flagged frames sees it. One that never came has nothing to keep."""
    holds_data = bool(frame.live_time_s or frame.counts.any())
    return replace(frame, left_out=not (frame.left_out and holds_data))


@contextmanager
def _spectra_file(
    path: Path, summed: bool, date: datetime, inputs: Sequence[str | Source]
) -> Iterator[Callable[[Spectrum], bool]]:
    """Yield a function that adds a frame, and says whether the file holds its counts."""
    suffix, total = path.suffix.lower(), None
    ending = N42Text.ending.encode() * (suffix == ".n42")

    def encoder() -> Callable[[Spectrum], str]:
        if suffix == ".spe":
            return lambda spectrum: spe_text(spectrum, date)
        return N42Text(date) if suffix == ".n42" else _CsvText()

    def sum_so_far() -> bytes:
        return b"" if total is None or total.left_out else encoder()(total).encode() + ending

    def add(frame: Spectrum) -> bool:
        nonlocal total
        if summed:
            total = frame if total is None else total + frame
        else:
            file.write(text_of(frame).encode())
            file.flush()
        return not frame.left_out

    text_of, so_far = encoder(), sum_so_far if summed else None
    with (
        atomic_file(path, inputs=inputs, ending=ending, so_far=so_far) as temporary,
        temporary.open("wb") as file,
    ):
        yield add
        file.write(ending if file.tell() else sum_so_far())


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
    with ExitStack() as stack:
        if table == short:
            stack.enter_context(outdating(long))
        temporary = stack.enter_context(atomic_file(table, inputs=inputs))
        if shared and table == short:
            shutil.copyfile(short, stack.enter_context(atomic_file(_long_name(owners[0]))))
        yield temporary
    if shared:
        moved = owners[0] if table == short else result
        logging.getLogger("pulsegate").warning("%s has its frames in %s", moved, _long_name(moved))


def spectra_columns(
    frames: Iterable[Spectrum], *, summed: bool = False, keep_flagged: bool = False
) -> dict[str, dict[str, np.ndarray]]:
    """The columns of the CSV file and of NAME.frames.csv, as arrays; and of the flagged frames."""
    table: dict[str, list[object]] = defaultdict(list)
    kept: dict[str, list[Spectrum]] = defaultdict(list)
    for number, frame in enumerate(frames):
        for name, value in _frame_row(number, frame).items():
            table[name].append(value)
        seen = {"columns": frame} | (
            {"flagged_columns": _if_flagged(frame)} if keep_flagged else {}
        )
        for key, spectrum in seen.items():
            kept[key].append(kept[key].pop() + spectrum if summed and number else spectrum)
    found = {key: columns for key in kept if (columns := _columns(kept[key]))}
    if not found:
        raise PulsegateError(_NO_SPECTRUM)
    return found | {"frame_columns": {name: np.array(values) for name, values in table.items()}}


def _columns(frames: Sequence[Spectrum]) -> dict[str, np.ndarray]:
    parts = [
        {"frame": np.full(len(frame.counts), number), **_axis(frame), **_values(frame)}
        for number, frame in enumerate(frames)
        if not frame.left_out
    ]
    return {name: np.concatenate([p[name] for p in parts]) for name in (parts[0] if parts else ())}


def _axis(spectrum: Spectrum) -> dict[str, np.ndarray]:
    if spectrum.edges_kev is None:
        return {"channel": np.arange(len(spectrum.counts))}
    return {"energy_kev": spectrum.centres_kev}


def _values(spectrum: Spectrum) -> dict[str, np.ndarray]:
    variance = spectrum.total_variance
    values = {
        "counts": spectrum.counts,
        "sigma": None if variance is None else np.sqrt(variance),
        "systematic": None if spectrum.bias is None else spectrum.systematic,
        "sharpened": spectrum.sharpened,
    }
    return {name: column for name, column in values.items() if column is not None}


def _frame_row(number: int, frame: Spectrum) -> dict[str, object]:
    return {
        "frame": number,
        "live_time_s": 0.0 if frame.left_out else frame.live_time_s,
        "real_time_s": frame.real_time_s,
        **frame.columns,
        "left_out": int(frame.left_out),
    }


def _tabulated(frames: Iterable[Spectrum], path: Path) -> Iterator[Spectrum]:
    with path.open("w", buffering=1, encoding="utf-8") as file:
        for number, frame in enumerate(frames):
            row = _frame_row(number, frame)
            file.write((csv_line(row) if number == 0 else "") + csv_line(row.values()))
            yield frame


def _saved_singly(frames: Iterable[Spectrum], folder: Path, date: datetime) -> Iterator[Spectrum]:
    for number, frame in enumerate(frames):
        if not frame.left_out:
            (folder / f"frame{number:05}.spe").write_text(spe_text(frame, date))
        yield frame


class _CsvText:
    """Each frame's rows in turn, with the headings before the first."""

    def __init__(self) -> None:
        self._number, self._template = -1, ""

    def __call__(self, frame: Spectrum) -> str:
        self._number += 1
        if frame.left_out:
            return ""
        values, headings = _values(frame), ""
        if not self._template:
            [(name, positions)] = _axis(frame).items()
            headings = csv_line(["frame", name, *values])
            cells = ",".join(_CELLS[name] for name in values)
            self._template = "".join(f"#,{position:.9g},{cells}\n" for position in positions)
        numbers = np.column_stack(list(values.values())).ravel().tolist()
        return headings + self._template.replace("#", str(self._number)) % tuple(numbers)

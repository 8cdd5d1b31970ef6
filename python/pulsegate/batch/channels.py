"""Which files of a folder are an array's channels, and which design serves each."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pulsegate.designs import Design
from pulsegate.designs.store import TRAINED_FILE, builtin_names
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import waveform_suffixes
from pulsegate.files.recordings.ljh import channel_in_name

Load = Callable[[str | Path], Design[Any]]


def channel_files(folder: Path) -> list[Path]:
    """A folder's pulse files, by channel: its LJH files or, if it has none, its other waveforms."""
    if not folder.is_dir():
        raise PulsegateError(f"{folder} is not a folder")
    suffixes = waveform_suffixes() - {".noi"}
    files = [
        file
        for file in folder.iterdir()
        if file.suffix.lower() in suffixes
        and not file.is_dir()
        and not file.name.startswith(".")
        and "noise" not in file.name.lower()
    ]
    files = [file for file in files if file.suffix.lower() == ".ljh"] or files
    files = [file for file in files if channel_in_name(file)] or files
    if not files:
        raise PulsegateError(f"{folder} holds no pulse files, such as run_chan1.ljh")
    return sorted(files, key=lambda file: (int(channel_in_name(file) or 0), file.name))


def is_array_design(design: str | Path) -> bool:
    """Whether `design` is the folder that `train` wrote for an array, with a design a channel."""
    folder = Path(design)
    if design in builtin_names() or (folder / TRAINED_FILE).exists():
        return False
    return bool(_design_folders(folder))


def is_one_channel(array: Path, file: Path) -> bool:
    """Whether a file is one channel's recording, and not a stream of the whole array."""
    named = any((array / name).is_dir() for name in (file.stem, file.name))
    return not file.is_dir() and bool(named or channel_in_name(file))


def channel_design(array: str | Path, file: Path) -> Path:
    """Of an array's designs, the one trained on `file` or on another run of the same channel."""
    trained = _design_folders(Path(array).absolute())
    number = channel_in_name(file)
    found = [folder for folder in trained if folder.name in (file.stem, file.name)]
    found = found or [folder for folder in trained if number and channel_in_name(folder) == number]
    if len(found) != 1:
        names = ", ".join(folder.name for folder in found)
        cause = f"several designs ({names})" if found else "no trained design"
        raise PulsegateError(f"{array} has {cause} for {file.name}")
    return found[0]


def whole_array(array: Path, load: Load) -> Design[Any]:
    """Its channels in the order of their chanN or, where names have none, numbered from 0."""
    folders = _design_folders(array)
    named = [channel_in_name(folder) for folder in folders]
    numbers = [int(n) for n in named if n] if all(named) else list(range(len(folders)))
    if twice := [number for number, count in Counter(numbers).items() if count > 1]:
        raise PulsegateError(f"{array} has several designs for chan{twice[0]}")
    channels = {str(n): load(own) for n, own in sorted(zip(numbers, folders, strict=True))}
    if len(kinds := {own.config.instrument for own in channels.values()}) > 1:
        raise PulsegateError(f"{array} mixes {' and '.join(sorted(kinds))} designs")
    return replace(next(iter(channels.values())), name=str(array), channels=channels)


def any_design(design: str | Path, load: Load) -> Design[Any]:
    """The design itself or, of an array's, the first that opens: a damaged one fails alone."""
    *others, last = _design_folders(Path(design)) if is_array_design(design) else [design]
    for folder in others:
        with suppress(PulsegateError):
            return load(folder)
    return load(last)


def _design_folders(array: Path) -> list[Path]:
    return sorted(found.parent for found in array.glob(f"[!.]*/{TRAINED_FILE}"))

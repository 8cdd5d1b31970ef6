"""Which files of a folder are an array's channels, and which design serves each."""

from pathlib import Path

from pulsegate.designs.store import TRAINED_FILE
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import waveform_suffixes
from pulsegate.files.recordings.ljh import channel_in_name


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
    return not (folder / TRAINED_FILE).exists() and any(folder.glob(f"*/{TRAINED_FILE}"))


def channel_design(array: str | Path, file: Path) -> Path:
    """Of an array's designs, the one trained on `file` or on another run of the same channel."""
    trained = sorted(found.parent for found in Path(array).absolute().glob(f"*/{TRAINED_FILE}"))
    number = channel_in_name(file)
    found = [folder for folder in trained if folder.name in (file.stem, file.name)]
    found = found or [folder for folder in trained if number and channel_in_name(folder) == number]
    if len(found) != 1:
        names = ", ".join(folder.name for folder in found)
        cause = f"several designs ({names})" if found else "no trained design"
        raise PulsegateError(f"{array} has {cause} for {file.name}")
    return found[0]

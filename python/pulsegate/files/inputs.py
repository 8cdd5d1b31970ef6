"""What every reader of a user's file does: name the file in errors, and report what it skipped."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pulsegate.errors import PulsegateError

if TYPE_CHECKING:
    import numpy as np

MODEL_SUFFIXES = (".keras", ".h5", ".hdf5", ".json", ".onnx")
PICKLED_SUFFIXES = (".pt", ".pth", ".pt2", ".ckpt")  # PyTorch's, which are never opened
_HEAD_BYTES = 4096


@dataclass(frozen=True, eq=False)
class Arrays:
    """Data given in memory in place of a file: one array, or one for each input of a model."""

    arrays: "Mapping[str, np.ndarray]"
    name: str = "the array"

    def __str__(self) -> str:
        return self.name


Source = Path | Arrays


def files_among(sources: Iterable[str | Source]) -> list[Path]:
    """Those that exist on disk."""
    paths = (Path(source) for source in sources if not isinstance(source, Arrays))
    return [path for path in paths if path.exists()]


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[str | Source]) -> None:
    sources = files_among(inputs)
    for output in outputs:
        if output.exists() and any(output.samefile(source) for source in sources):
            raise PulsegateError(f"{output} is also an input: choose another name")


@contextmanager
def user_file(path: Path) -> Iterator[bytes]:
    """Yield the file's first bytes. An error in the block gets the file's name in front."""
    try:
        if path.exists() and not path.is_file():
            raise PulsegateError("it is a folder" if path.is_dir() else "not a regular file")
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if not head:
            raise PulsegateError("the file is empty")
        yield head
    except OSError as error:
        raise PulsegateError(f"{path}: {error.strerror or error}") from error
    except PulsegateError as error:
        raise PulsegateError(f"{path}: {error}") from error


def log_notes(path: Path, notes: Iterable[str]) -> None:
    for note in notes:
        logging.getLogger("pulsegate").warning("%s: %s", path, note)

"""The paths and arrays that Python passes to a command. A wrong type names its argument."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from .errors import PulsegateError
from .files.inputs import Arrays, Source

if TYPE_CHECKING:
    import numpy as np

File: TypeAlias = str | os.PathLike[str]
Datum: TypeAlias = "File | np.ndarray | Mapping[str, np.ndarray]"
Data: TypeAlias = "Datum | Sequence[Datum] | None"


def path_of(name: str, value: object, wanted: str = "a path") -> Path:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}")
    return Path(value)


def file_of(name: str, value: object) -> Path:
    """A path at which a file is to be written."""
    path = path_of(name, value)
    if str(value).endswith("/") or path.is_dir():
        raise PulsegateError(f"--{name} {value} names a folder, and the result is a file")
    return path


def source_of(name: str, value: object) -> Source:
    if hasattr(value, "__array__"):
        value = {"arr_0": value}  # as np.savez names it
    if isinstance(value, Mapping) and all(hasattr(item, "__array__") for item in value.values()):
        import numpy as np

        if any(np.ma.is_masked(item) for item in value.values()):
            raise PulsegateError(f"{name} has masked values: fill them or leave them out")
        return Arrays({key: np.asarray(item) for key, item in value.items()})
    return path_of(name, value, "a path or a NumPy array")


def sources_of(name: str, value: object) -> list[Source]:
    """No sources for None, which asks for generated data. An empty list is a slip."""
    if value is None:
        return []
    if isinstance(value, str | bytes | Mapping) or hasattr(value, "__array__"):
        return [source_of(name, value)]
    if not isinstance(value, Iterable):
        return [source_of(name, value)]
    sources = [source_of(f"{name}[{index}]", item) for index, item in enumerate(value)]
    if not sources:
        raise PulsegateError(
            f"{name} is an empty list, as from a pattern that matched no file; "
            "for generated data, leave it out"
        )
    return sources

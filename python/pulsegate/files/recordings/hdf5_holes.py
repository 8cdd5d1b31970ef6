"""Parts of an HDF5 dataset that were never written. The library reads them as its fill value."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError


def written_rows(dataset: Any, channel: tuple[int, int] | None) -> int:
    """The leading records or samples that hold data. Data beyond a hole are an error.

    `channel` is the axis and the index of the one channel that matters, if there are several.
    """
    if dataset.is_virtual:
        _require_sources(dataset)
    if not dataset.chunks:
        return len(dataset)
    size, offsets = dataset.chunks, list[tuple[int, ...]]()
    dataset.id.chunk_iter(lambda chunk: offsets.append(chunk.chunk_offset))
    across = [-(-length // chunk) for length, chunk in zip(dataset.shape, size, strict=True)]
    selection: list[Any] = [slice(None)] * dataset.ndim
    if channel:
        axis, index = channel
        offsets = [
            offset for offset in offsets if offset[axis] <= index < offset[axis] + size[axis]
        ]
        across[axis], selection[axis] = 1, index
    counts = Counter(offset[0] for offset in offsets)
    whole = sorted(start for start, count in counts.items() if count >= math.prod(across[1:]))
    if len(whole) >= across[0]:
        return len(dataset)
    rows = size[0] * sum(start == number * size[0] for number, start in enumerate(whole))
    if not rows or whole[-1] >= rows:
        raise PulsegateError(
            f"a chunk of {dataset.name} in rows {rows} to {min(rows + size[0], len(dataset)) - 1} "
            "was never written, so it holds no data: copy the rows that do to a new file"
        )
    # The writer stopped early, and so perhaps inside its last chunk.
    selection[0] = slice(rows - size[0], rows)
    last = dataset[tuple(selection)].reshape(size[0], -1)
    filled = np.isclose(last, dataset.fillvalue, rtol=0, atol=0, equal_nan=True).all(axis=1)
    return rows - size[0] + int(np.flatnonzero(~filled).max(initial=0)) + 1


def _require_sources(dataset: Any) -> None:
    folder = Path(dataset.file.filename).parent
    for name in {source.file_name for source in dataset.virtual_sources()}:
        places = (folder / name, Path(name), folder / Path(name).name)  # where HDF5 looks
        if name != "." and "%b" not in name and not any(map(Path.is_file, places)):
            raise PulsegateError(f"{dataset.name} takes samples from {name}, which is missing")

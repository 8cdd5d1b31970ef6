"""The constants of the kernels that move a tensor about: `gather` and `crop`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

Loop = tuple[int, int]  # a count, and the distance between the places it visits
Pair = tuple[int, int]  # along rows, and along columns

_LOOPS = 5


@dataclass(frozen=True)
class Gather:
    constants: dict[str, int]
    clocks: int


def image_shape(shape: Sequence[int]) -> tuple[int, int, int]:
    """Rows, columns and channels. A 1-D tensor's length runs down the rows."""
    return shape[0], math.prod(shape[1:-1]), shape[-1] if len(shape) > 1 else 1


def window(
    shape: Sequence[int],
    out_shape: Sequence[int],
    *,
    size: Pair = (1, 1),
    strides: Pair = (1, 1),
    dilation: Pair = (1, 1),
    margins: tuple[Pair, Pair] = ((0, 0), (0, 0)),
    padding: int = 0,
    copies: int = 0,
) -> Gather:
    """Each window in turn: channels innermost or, with `copies`, each channel's that many times."""
    rows, columns, channels = image_shape(shape)
    out_rows, out_columns, _ = image_shape(out_shape)
    (above, below), (before, after) = margins
    pitch = (before + columns + after) * channels
    taps = [(size[0], dilation[0] * pitch), (size[1], dilation[1] * channels)]
    inner = [(channels, 1), (copies, 0), *taps] if copies else [*taps, (channels, 1)]
    return _gather(
        rows=(above, rows, below),
        row=(before * channels, columns * channels, after * channels),
        out_rows=out_rows,
        stride=strides[0],
        span=(size[0] - 1) * dilation[0] + 1,
        loops=[(out_columns, strides[1] * channels), *inner],
        padding=padding,
    )


def repeat(shape: Sequence[int], times: Sequence[int]) -> Gather:
    """Each element `times` over along each axis, as np.repeat does."""
    loops = [(times[0], 0)]
    for axis in range(1, len(shape)):
        loops += [(shape[axis], math.prod(shape[axis + 1 :])), (times[axis], 0)]
    row = math.prod(shape[1:])
    return _gather(rows=(0, shape[0], 0), row=(0, row, 0), out_rows=shape[0], loops=loops)


def transpose(shape: Sequence[int], axes: Sequence[int]) -> Gather:
    """A row at a time if the first axis stays first; if not, the whole tensor is one row."""
    rows = shape[0] if axes[0] == 0 else 1
    loops = [(shape[axis], math.prod(shape[axis + 1 :])) for axis in axes[rows > 1 :]]
    return _gather(
        rows=(0, rows, 0), row=(0, math.prod(shape) // rows, 0), out_rows=rows, loops=loops
    )


def crop(kept_shape: Sequence[int], margins: tuple[Pair, Pair]) -> dict[str, int]:
    rows, columns, channels = image_shape(kept_shape)
    (above, below), (before, after) = margins
    return _frame((above, rows, below), (before * channels, columns * channels, after * channels))


def _frame(rows: tuple[int, int, int], row: tuple[int, int, int]) -> dict[str, int]:
    """A tensor within its margins, as padded_cycle counts it."""
    return dict(zip(("ABOVE", "ROWS", "BELOW", "BEFORE", "ROW", "AFTER"), rows + row, strict=True))


def _gather(
    *,
    rows: tuple[int, int, int],
    row: tuple[int, int, int],
    out_rows: int,
    loops: list[Loop],
    stride: int = 1,
    span: int = 1,
    padding: int = 0,
) -> Gather:
    pitch = sum(row)
    last_need = sum(rows) - (out_rows - 1) * stride
    need = max(span, stride) if out_rows > 1 else last_need
    stride = min(stride, need)
    held = max(need, last_need) + (stride if out_rows > 1 else need)
    if held * pitch < 32:  # a spare row hides the flags' delay, and distributed RAM is this deep
        held = 32 // pitch
    depth = 1 << (held * pitch - 1).bit_length()
    constants = {
        **_frame(rows, row),
        **{"OUT_ROWS": out_rows, "STRIDE": stride, "NEED": need, "LAST_NEED": last_need},
        **{"ROWS_HELD": held, "DEPTH": depth, "PADDING": padding},
    }
    nest = _innermost_first(loops)
    travelled = 0  # by the loops inside the one that advances
    for level, (count, distance) in enumerate(nest):
        constants |= {f"N{level}": count, f"D{level}": (distance - travelled) % depth}
        travelled += (count - 1) * distance
    constants["NEXT_ROW"] = (stride * pitch - travelled) % depth
    constants["NEXT_ITEM"] = (last_need * pitch - travelled) % depth

    row_out = math.prod(count for count, _ in nest)
    waits = 0 if held >= need + 2 * stride + 4 else 3
    refill = max(0, need + last_need - held) * pitch + last_need * pitch * (out_rows > 1)
    return Gather(constants, out_rows * (max(row_out, stride * pitch) + waits) + refill + 4)


def _innermost_first(loops: list[Loop]) -> list[Loop]:
    """Exactly five loops: those of one turn dropped, and those that run on merged."""
    nest: list[Loop] = []
    for count, distance in reversed(loops):
        if nest and distance == nest[-1][0] * nest[-1][1]:
            nest[-1] = (nest[-1][0] * count, nest[-1][1])
        elif count > 1:
            nest.append((count, distance))
    if len(nest) > _LOOPS:
        raise NotImplementedError("broadcasting or permuting so many axes")
    return nest + [(1, 0)] * (_LOOPS - len(nest))

"""Cropping, padding, thinning and upsampling: any result whose axes each pick from one axis."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...layers.base import Operation
from ...layers.moving import Crop, Patches, Upsample, Window
from .algebra import concatenate
from .draft import Draft, Value

ZERO = -1  # in place of a place
_MOST_RUNS = 32


def pick(draft: Draft, x: Value, wanted: np.ndarray) -> Value:
    """`wanted` has the rank of `x`, and holds a flat place of `x`, or ZERO, for each result."""
    if not (wanted != ZERO).any():
        raise NotImplementedError("a result that holds none of its input")
    inside = np.unravel_index((wanted != ZERO).argmax(), wanted.shape)
    x, shape = draft.uniform(x), x.shape
    for axis in range(wanted.ndim):
        line = wanted[*inside[:axis], :, *inside[axis + 1 :]]
        places = line // math.prod(shape[axis + 1 :]) % shape[axis]
        x = _pick_along(draft, x, axis, np.where(line == ZERO, ZERO, places))
    return x


def _pick_along(draft: Draft, x: Value, axis: int, places: np.ndarray) -> Value:
    kept = np.flatnonzero(places != ZERO)
    margins = (int(kept[0]), len(places) - 1 - int(kept[-1]))
    copies = int(np.append(places[kept] == places[kept[0]], False).argmin())
    if not np.array_equal(places[kept], places[kept][::copies].repeat(copies)):
        copies = 1
    distinct = places[kept][::copies]
    steps = np.diff(distinct)
    if len(set(steps)) > 1 or steps.min(initial=1) < 1:  # a reflection, for one
        runs = np.split(distinct, np.flatnonzero(steps != 1) + 1)
        if len(runs) > _MOST_RUNS:
            raise NotImplementedError(f"picking over {_MOST_RUNS} separate runs of one axis")
        x = concatenate(draft, axis, [_pick_along(draft, x, axis, run) for run in runs])
    else:
        cut = (int(distinct[0]), x.shape[axis] - 1 - int(distinct[-1]))
        size, stride = x.shape[axis] - sum(cut), int(steps.max(initial=1))
        x = _along(draft, x, axis, size, "Cropping", lambda on: Crop(on(cut, (0, 0))))
        thin = lambda on: Patches(Window(strides=on(stride, 1)))  # noqa: E731
        x = _along(draft, x, axis, len(distinct), "Cropping", thin)
    x = _along(draft, x, axis, len(kept), "Resize", lambda _: Upsample())
    pad = lambda on: Patches(Window(margins=on(margins, (0, 0))))  # noqa: E731
    return _along(draft, x, axis, len(places), "ZeroPadding", pad)


def _along(
    draft: Draft, x: Value, axis: int, size: int, kind: str, make: Callable[[Any], Operation]
) -> Value:
    """Change an axis's size. `make` gets a function that puts a setting on that axis."""
    if size == x.shape[axis]:
        return x
    order = x.order
    x, at = draft.transposed(x, order), order.index(axis)
    outer, inner = math.prod(x.shape[:at]), math.prod(x.shape[at + 1 :])
    rows = [outer] * (outer > 1)  # a kernel holds a row or two, so rows are as short as can be
    operation = make(lambda setting, idle: (idle, setting) if rows else (setting, idle))
    source = draft.streamed(x.reshaped([*rows, x.shape[at], inner]))
    y = draft.operation(kind, operation, (*rows, size, inner), source).affine(x.gain)
    return y.reshaped([*x.shape[:at], size, *x.shape[at + 1 :]]).transposed(
        np.argsort(order).tolist()
    )

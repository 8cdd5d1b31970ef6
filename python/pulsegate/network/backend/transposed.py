"""A transposed convolution as hls4ml's nodes.

A plain convolution makes all the outputs between two inputs, and they are put in order. So no
multiplier is spent on the zeros that upsampling would put in.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

Node = dict[str, Any]

SIDES = [("height", "top", "bottom"), ("width", "left", "right")]


def transposed_convolution(
    kernel: np.ndarray,
    bias: np.ndarray,
    shape: Sequence[int],
    out_shape: Sequence[int],
    strides: Sequence[int],
    rates: Sequence[int],
    cuts: Sequence[int],
) -> list[Node]:
    """Nodes in a row. `kernel` ends in inputs by outputs; `cuts` are the first outputs left out."""
    rank = len(shape) - 1
    conv: Node = {"class_name": f"Conv{rank}D", "n_chan": shape[-1]}
    crop: Node = {"class_name": f"Cropping{rank}D", "n_chan": out_shape[-1]}
    places = []
    for axis, (extent, start, end) in enumerate(SIDES[-rank:]):
        size, out_size, stride, cut = shape[axis], out_shape[axis], strides[axis], cuts[axis]
        kernel = _by_phase(kernel, 2 * axis, stride, rates[axis])
        first, last, taps = cut // stride, (cut + out_size - 1) // stride, kernel.shape[2 * axis]
        if not 0 <= first < taps:
            raise NotImplementedError("a transposed convolution with padding wider than its kernel")
        places.append(last - first + 1)
        conv |= {f"in_{extent}": size, f"out_{extent}": places[-1], f"stride_{extent}": 1}
        conv |= {f"pad_{start}": taps - 1 - first, f"pad_{end}": max(last - size + 1, 0)}
        conv[f"filt_{extent}"] = taps
        spare = places[-1] * stride - out_size
        crop |= {f"in_{extent}": places[-1] * stride, f"out_{extent}": out_size}
        crop |= {f"crop_{start}": cut % stride, f"crop_{end}": spare - cut % stride}
    # From (taps, phases) for each axis and then (in, out), to taps, in, phases and out.
    kernel = kernel.transpose(*range(0, 2 * rank + 1, 2), *range(1, 2 * rank + 2, 2))
    conv["weight_data"] = kernel.reshape(*kernel.shape[: rank + 1], -1)
    conv["n_filt"] = conv["weight_data"].shape[-1]
    conv["bias_data"] = np.tile(bias, math.prod(strides))

    steps: list[Node] = []
    if rank == 2:
        phases = [*places, strides[0], strides[1] * out_shape[-1]]
        steps += [{"class_name": "Reshape", "target_shape": phases}]
        steps += [{"class_name": "Transpose", "perm": [0, 2, 1, 3]}]
    whole = [*(n * stride for n, stride in zip(places, strides, strict=True)), out_shape[-1]]
    steps += [{"class_name": "Reshape", "target_shape": whole}]
    steps += [crop] * (tuple(whole) != tuple(out_shape))
    return [node | {"data_format": "channels_last"} for node in (conv, *steps)]


def _by_phase(kernel: np.ndarray, axis: int, stride: int, rate: int) -> np.ndarray:
    """Split an axis into taps, the earliest input first, and phases."""
    moved = np.moveaxis(kernel, axis, 0)
    reach = (len(moved) - 1) * rate + 1
    spread = np.zeros((-(-reach // stride) * stride, *moved.shape[1:]), kernel.dtype)
    spread[:reach:rate] = moved
    split = spread.reshape(-1, stride, *moved.shape[1:])[::-1]
    return np.moveaxis(split, (0, 1), (axis, axis + 1))

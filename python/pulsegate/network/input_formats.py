"""The format of a model's input: from the config, from its quantizers, or from sample data."""

from dataclasses import dataclass

import numpy as np

from pulsegate.errors import PulsegateError

from .formats import VALUE_BITS, Rounding
from .layer_graph import Layer, LayerGraph
from .layers.base import FixedPoint, Operation
from .layers.curves import Clip
from .layers.moving import Crop, Patches, Reshape, Transpose, Upsample
from .layers.quantizing import Quantize

_WITHOUT_DATA = Rounding.to(10, -(2**15), 2**15 - 1)  # hls4ml's ap_fixed<16,6>
_HEADROOM = 2
_NARROW_BITS = 15  # with the sign, the narrowest port
_CHUNK_VALUES = 1 << 20
_MOVING = (Reshape, Transpose, Upsample, Patches, Crop)


@dataclass(frozen=True)
class InputFormat:
    rounding: Rounding
    rounds_to_odd: bool = False
    unquantized: bool = True  # the model itself would neither round nor clip it so
    wants_data: bool = False
    is_float: bool = False  # only data can say what it should be


def input_format(graph: LayerGraph, layer: Layer, data: np.ndarray | None) -> InputFormat:
    readers = _readers(graph, layer)
    if not readers:
        raise NotImplementedError("an input that no layer reads")
    if layer.format:
        return InputFormat(layer.format.domain)
    domains = [reader.domain for reader in readers if isinstance(reader, FixedPoint)]
    if len(domains) < len(readers):
        odd = any(reader and reader.quantizes for reader in readers)
        if graph.default_format:
            return InputFormat(graph.default_format.domain, odd)
        rounding = _WITHOUT_DATA if data is None else _fitted(data)
        return InputFormat(rounding, odd, wants_data=True, is_float=True)

    # Only quantizers read it. Unless all round it alike, it keeps two more bits than any of them.
    alike = all(isinstance(r, Quantize) for r in readers) and len({d.scale for d in domains}) == 1
    fraction = max(domain.fraction for domain in domains) + (0 if alike else 2)
    low = min(domain.low << fraction - domain.fraction for domain in domains)
    high = max(domain.high << fraction - domain.fraction for domain in domains)
    wraps = any(isinstance(reader, FixedPoint) and reader.wraps for reader in readers)
    if wraps:  # what is beyond its range must reach it
        reach = 0 if data is None else int(_peak(data) * 2.0**fraction) + 1
        high = _HEADROOM * max(high, -low, reach)
        low = -high
    return InputFormat(Rounding.to(fraction, low, high), not alike, wraps, wraps)


def _readers(graph: LayerGraph, layer: Layer) -> list[Operation | None]:
    """What reads a layer's values, past anything that changes none. None is an output port."""
    readers: list[Operation | None] = [None] * (layer.name in graph.outputs and bool(layer.inputs))
    for reader in graph.readers(layer.name):
        idle = isinstance(reader.operation, _MOVING) or reader.operation == Clip()
        readers += _readers(graph, reader) if idle and not reader.format else [reader.operation]
    return readers


def _fitted(data: np.ndarray) -> Rounding:
    """Sixteen bits if they hold every value exactly, as for ADC codes; if not, float32's 25."""
    peak = _HEADROOM * _peak(data)
    narrow = Rounding.holding(peak, _NARROW_BITS)
    for chunk in np.array_split(data.ravel(), data.size // _CHUNK_VALUES + 1):
        if (narrow(chunk.astype(np.float64)) != chunk).any():
            return Rounding.holding(peak, VALUE_BITS)
    return narrow


def _peak(data: np.ndarray) -> float:
    peak = np.abs([float(data.min()), float(data.max())]).max()
    if not np.isfinite(peak):
        raise PulsegateError(f"the input holds {'NaN' if np.isnan(peak) else 'infinity'}")
    return float(peak)

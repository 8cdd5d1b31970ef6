"""The VAE and the linear filters as networks whose weights lie in RAM."""

from functools import cache

import numpy as np

from pulsegate.designs.store import QUANTIZED_FILE
from pulsegate.locations import CONFIGS
from pulsegate.network import Network, load_network
from pulsegate.network.conversion import convert
from pulsegate.network.formats import Rounding
from pulsegate.network.layer_graph import Layer, LayerGraph
from pulsegate.network.layers.quantizing import Quantize
from pulsegate.network.layers.weighted import Dense, Weights

from ..formats import FEATURE, LEVEL, LINEAR_FILTERS, MEASURE, OFFSET, TIMING, Fixed

IN_RAM = {"Model": {"BramFactor": 0}}

# The inputs of each bank of filters, any offsets, and its outputs unless they are exact.
_PORTS = {
    "measures": (LEVEL, OFFSET, MEASURE),
    "timing": (FEATURE, None, TIMING),
    "matched": (LEVEL, None, None),
}


@cache
def vae_network() -> Network:
    """Every trained design has these layers and quantizers, so hls4ml converts one for them all."""
    return load_network(CONFIGS / "weights" / "tes" / QUANTIZED_FILE, hls_config=IN_RAM)


@cache
def filter_bank(name: str) -> Network:
    (rows, columns, fixed), (given, offset, result) = LINEAR_FILTERS[name], _PORTS[name]

    def in_ram(shape: tuple[int, ...], fixed: Fixed | None) -> Weights:
        return Weights(
            np.zeros(shape), np.zeros(shape), ram_format=_rounding(fixed) if fixed else None
        )

    dense = Dense(in_ram((rows, columns), fixed), in_ram((columns,), offset))
    layers = [
        Layer("input", (rows,), format=Quantize(_rounding(given))),
        Layer(name, (columns,), ("input",), dense, Quantize(_rounding(result)) if result else None),
    ]
    return convert(LayerGraph({layer.name: layer for layer in layers}, ["input"], [name]))


def _rounding(fixed: Fixed) -> Rounding:
    return Rounding.to(fixed.fraction, fixed.word.low, fixed.word.high)

"""QKeras models as streaming layer kernels, by way of hls4ml."""

from .graph import Tensor
from .loading import load_network
from .wiring import Network

__all__ = ["Network", "Tensor", "load_network"]

"""Any core on an FPGA board: its bitstream, a simulation of it, and results over its link."""

from .acquisition import Acquisition
from .build import build_board
from .simulation import SimulatedBoard

__all__ = ["Acquisition", "SimulatedBoard", "build_board"]

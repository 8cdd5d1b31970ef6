"""Neural pulse processing for radiation detectors, in FPGA firmware."""

from importlib import import_module
from typing import TYPE_CHECKING

from .api import acquire, compare, doctor, generate, hls, info, run, sim, train, weights
from .errors import PulsegateError

if TYPE_CHECKING:
    from .boards import Acquisition, SimulatedBoard, build_board
    from .firmware.core import Core, Field, Kernel, Stream, Word, counter, setting
    from .firmware.emulator import Emulator
    from .firmware.framing import input_port, output_port
    from .firmware.plumbing import fork, join, packet_fifo
    from .firmware.plumbing import gate as gate
    from .firmware.target import Target
    from .firmware.triggering import capture_windows, derandomise
    from .flows.build import build_ip
    from .flows.equivalence import assert_matches_emulator
    from .flows.stimulus import Stimulus
    from .network import load_network
    from .toolkit import add_network, assert_matches_model

# The names for building a core load on first use, so that the commands start quickly.
_MODULES = {
    "firmware.core": ("Core", "Kernel", "Stream", "Word", "Field", "setting", "counter"),
    "firmware.target": ("Target",),
    "firmware.framing": ("input_port", "output_port"),
    "firmware.plumbing": ("fork", "join", "packet_fifo", "gate"),
    "firmware.triggering": ("capture_windows", "derandomise"),
    "toolkit": ("add_network", "assert_matches_model"),
    "network": ("load_network",),
    "firmware.emulator": ("Emulator",),
    "flows.equivalence": ("assert_matches_emulator",),
    "flows.stimulus": ("Stimulus",),
    "flows.build": ("build_ip",),
    "boards": ("build_board", "Acquisition", "SimulatedBoard"),
}

__all__ = [
    "Acquisition",
    "Core",
    "Emulator",
    "Field",
    "Kernel",
    "PulsegateError",
    "SimulatedBoard",
    "Stimulus",
    "Stream",
    "Target",
    "Word",
    "acquire",
    "add_network",
    "assert_matches_emulator",
    "assert_matches_model",
    "build_board",
    "build_ip",
    "capture_windows",
    "compare",
    "counter",
    "derandomise",
    "doctor",
    "fork",
    "generate",
    "hls",
    "info",
    "input_port",
    "join",
    "load_network",
    "output_port",
    "packet_fifo",
    "run",
    "setting",
    "sim",
    "train",
    "weights",
]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # or mypy would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

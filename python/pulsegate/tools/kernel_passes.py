"""Yosys passes run kernel by kernel, which is quicker than on a whole core."""

from pulsegate.firmware.core import Core


def on_each_kernel(core: Core, commands: str) -> list[str]:
    """Run the commands on each kernel's module, alone in a design of its own."""
    modules = [f"{core.top}_{kernel.name}" for kernel in core.kernels]
    alone = "design -copy-from core {0}; {1}; design -copy-to core {0}; delete {0}"
    visits = [alone.format(module, commands) for module in modules]
    return ["design -stash core", *visits, "design -load core"]

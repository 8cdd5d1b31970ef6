"""Yosys's `synth_lattice`, arranged for a high clock rate and a short run."""

from pulsegate.firmware.core import Core

from .kernel_passes import on_each_kernel

# Gives every register its fewest levels of logic. The default mapping trades them for area up to
# the design's deepest path, and leaves no time for long wires.
_MAP_TO_LUTS = "abc -lut 4 -script +strash;dch;if,-t"
# A carry chain has a cell at each end, and costs more than LUTs for a few bits.
_SHORT_ADDERS = "techmap t:$alu r:Y_WIDTH<=5 %i"


def mapping_script(core: Core, top: str) -> list[str]:
    """From Verilog to `netlist.json`. `top` is the core, or a design around it."""

    def steps(labels: str) -> str:
        return f"synth_lattice -family ecp5 -noflatten -top {top} -run {labels}"

    return [
        steps(":coarse"),
        "proc; setattr -unset src",
        *on_each_kernel(core, "opt_expr; opt_clean; opt -nodffe -nosdff; opt; wreduce; opt"),
        steps("coarse:map_ffram"),
        *on_each_kernel(core, "opt -fast -full; memory_map; opt -full"),
        steps("map_ffram:map_gates"),
        _SHORT_ADDERS,
        steps("map_gates:map_ffs"),
        "flatten -noscopeinfo; opt -fast",
        steps("map_ffs:map_luts"),
        _MAP_TO_LUTS,
        steps("map_cells:check"),
        "rename -wire -suffix _reg t:TRELLIS_FF",
        "blackbox =A:whitebox",
        "write_json netlist.json",
    ]

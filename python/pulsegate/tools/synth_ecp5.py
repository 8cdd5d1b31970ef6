"""Yosys's `synth_lattice`, arranged for a high clock rate and a short run."""

from pulsegate.firmware.core import Core

from .kernel_passes import on_each_kernel
from .toolchain import package_folder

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
        steps("coarse:map_ram"),
        *_map_deep_memories(),
        steps("map_ram:map_ffram"),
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


def _map_deep_memories() -> list[str]:
    """As narrow blocks side by side. Wide ones on top of each other end in a slow multiplexer."""
    library = (package_folder("pyosys") / "share" / "lattice" / "brams_16kd.txt").read_text()
    narrow = library.partition("\n\n")[0].replace("widths 1 2 4 9 18", "widths 1 2 4")
    return [
        f"write_file narrow.txt <<END\n{narrow}\nEND",
        "memory_libmap -lib narrow.txt t:$mem_v2 r:SIZE>2048 %i",
    ]

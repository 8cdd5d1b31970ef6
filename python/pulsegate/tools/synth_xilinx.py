"""Yosys's `synth_xilinx`, arranged so that a large core takes half the time.

Its `opt` visits every module until none changes. A constant moves down a pipeline by one register
a visit, so one deep kernel would have the whole core visited a dozen times. Here each kernel is
optimised by itself, and only then is the core flattened.
"""

from pulsegate.firmware.core import Core

from .kernel_passes import on_each_kernel

NO_PINS = "-noiopad -noclkbuf"
# `alumacc` would merge adders in a row into a carry-save tree, at twice a carry chain's LUTs.
ADDERS_APART = "techmap -max_iter 1 -map +/techmap.v t:$add t:$sub"


def mapping_script(core: Core, synthesis: str) -> list[str]:
    """From the core's Verilog to its cells. `synthesis` is the command with the part's options."""

    def steps(labels: str) -> str:
        return f"{synthesis} {NO_PINS} -top {core.top} -run {labels}"

    return [
        steps(":prepare"),
        "proc; setattr -unset src",
        *on_each_kernel(core, "opt_expr; opt_clean -purge; opt -nodffe -nosdff -purge"),
        steps("prepare:coarse"),
        ADDERS_APART,
        "techmap -map +/cmp2lut.v -map +/cmp2lcu.v -D LUT_WIDTH=6; alumacc; share",  # `coarse`
        *on_each_kernel(core, "opt"),
        "opt; memory -nomap; opt_clean",
        steps("map_memory:map_ffram"),
        *on_each_kernel(core, "opt -fast -full; memory_map; opt -full"),
        steps("map_ffram:map_cells"),
        "flatten -noscopeinfo; opt -fast -purge",
        steps("map_cells:check"),
    ]

"""What the FIFOs of the built-in cores take. Name designs as arguments to measure only those."""

import sys
from collections.abc import Iterator, Sequence

from doc_tables import publish
from pulsegate import Core
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.parts import part_family
from pulsegate.instruments import instrument_of, open_design
from pulsegate.tools import yosys
from pulsegate.tools.synth_xilinx import NO_PINS

DESIGNS = ("tes", "gamma", "gamma-hpge", "gamma-labr3")
METHOD = """Yosys's `synth_xilinx`, in the open flow. The FIFOs are synthesised with every kernel as
a black box, so their figure includes bits that no kernel uses, which the whole core does not."""


def fifo_luts(core: Core) -> float:
    others = " ".join(f"{core.top}_{name}" for name in ["control", *(k.name for k in core.kernels)])
    synthesis = f"synth_xilinx -family {part_family(core.target.part)} {NO_PINS} -flatten"
    script = [f"hierarchy -top {core.top}", f"blackbox {others}", f"{synthesis} -top {core.top}"]
    cells = yosys.read_cells(yosys.run_yosys(core, [*script, yosys.WRITE_CELLS]))
    return yosys.count_resources({k: n for k, n in cells.items() if core.top not in k})["lut"]


def rows(names: Sequence[str]) -> Iterator[dict[str, object]]:
    for name in names:
        design = open_design(name)
        core = instrument_of(design).build_core(design, {})
        size_fifos(core)
        area, fifos = yosys.measure_area(core), fifo_luts(core)
        yield {
            "Core": f"`{name}`",
            "Streams": len(core.streams),
            "LUT": f"{area.resources['lut']:,g}",
            "FF": f"{area.resources['ff']:,g}",
            "LUT in FIFOs": f"{fifos:,g}",
            "Share": f"{fifos / area.resources['lut']:.0%}",
            "Logic delay, ns": area.logic_delay_ns or "",
        }


if __name__ == "__main__":
    publish("fast-networks.md", "fifos", list(rows(sys.argv[1:] or DESIGNS)), method=METHOD)

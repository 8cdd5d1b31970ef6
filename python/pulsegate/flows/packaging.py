"""What goes beside the open flow's Verilog: a constraint, a FuseSoC core and a Vivado script."""

from pathlib import Path

import yaml

from pulsegate.firmware.core import Core
from pulsegate.firmware.host.quoting import tcl_word
from pulsegate.firmware.ports import CONTROL
from pulsegate.firmware.rendering import render

from .rtl import MEMORY_SUFFIXES

_TEMPLATES = Path(__file__).parent / "templates"


def write_packaging(core: Core, folder: Path) -> None:
    """`folder/verilog` holds the Verilog and memory files already."""
    files = sorted(path.relative_to(folder) for path in (folder / "verilog").iterdir())
    sources = [path for path in files if path.suffix not in MEMORY_SUFFIXES]
    memories = [path for path in files if path.suffix in MEMORY_SUFFIXES]
    interfaces = [CONTROL, *(port.name for port in core.inputs + core.outputs)]
    texts = {
        f"{core.top}.xdc": render(_TEMPLATES / "clock.xdc.j2", core=core),
        f"{core.top}.core": _fusesoc_core(core, sources, memories),
        "package_ip.tcl": render(
            _TEMPLATES / "package_ip.tcl.j2",
            tcl=tcl_word,
            core=core,
            files=files,
            interfaces=interfaces,
        ),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")


def _fusesoc_core(core: Core, sources: list[Path], memories: list[Path]) -> str:
    # `$readmemh` looks in the tool's working directory, so the memory files are copied there.
    copied = [{str(path): {"file_type": "user", "copyto": path.name}} for path in memories]
    description = {
        "name": f"pulsegate:cores:{core.top}:1.0",
        "description": core.summary or core.top,
        "filesets": {
            "rtl": {"file_type": "verilogSource", "files": [*map(str, sources), *copied]},
            "constraints": {"file_type": "xdc", "files": [f"{core.top}.xdc"]},
        },
        "targets": {
            "default": {"filesets": ["rtl"], "toplevel": core.top},
            "lint": {
                "filesets": ["rtl"],
                "toplevel": core.top,
                "flow": "lint",
                "flow_options": {"tool": "verilator"},
            },
            "synth": {
                "filesets": ["rtl", "constraints"],
                "toplevel": core.top,
                "default_tool": "vivado",
                "tools": {"vivado": {"part": core.target.part, "pnr": "none"}},
            },
        },
    }
    return "CAPI=2:\n" + yaml.safe_dump(description, sort_keys=False)

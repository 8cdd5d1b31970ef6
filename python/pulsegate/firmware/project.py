"""The C++ sources of a core, as Vitis HLS and Vivado HLS take them."""

from pathlib import Path

from .core import Core
from .headers import copy_headers
from .members import members_of
from .parts import ram_style
from .rendering import render

_TEMPLATES = Path(__file__).parent / "templates"


def write_sources(core: Core, folder: Path) -> Path:
    """Write `folder`/firmware, and return the file of the top function."""
    firmware = folder / "firmware"
    headers = copy_headers(core.headers, firmware / "hls")
    files = {"parameters.h": "parameters.h", "top.h": f"{core.top}.h", "top.cpp": f"{core.top}.cpp"}
    values = {"core": core, "headers": headers, "members": members_of(core)}
    values["ram_style"] = ram_style
    for template, name in files.items():
        (firmware / name).write_text(render(_TEMPLATES / f"{template}.j2", **values))
    return firmware / files["top.cpp"]

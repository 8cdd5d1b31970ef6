"""A Vitis project's C simulation, with g++ and AMD's own ap_types as hls4ml ships them."""

import re
import tempfile
from pathlib import Path

from pulsegate.cache import cached
from pulsegate.errors import PulsegateError
from pulsegate.locations import HLS
from pulsegate.tools import toolchain
from pulsegate.tools.processes import run_tool

AMD_TYPES = toolchain.package_folder("hls4ml") / "templates" / "vivado" / "ap_types"

# Vivado HLS stops at C++11, and both tools synthesise with clang, to which narrowing is an error.
_FLAGS = ["-std=c++11", "-pedantic-errors", "-Werror=narrowing", f"-isystem{AMD_TYPES}"]
_FLAGS += [f"-idirafter{HLS / 'open'}"]  # ours for ap_axi_sdata.h


def run_test_bench(project, *, may_warn=False):
    """Its output. A warning is an error: one in a kernel is printed at every step."""
    project, compiler = project.absolute(), toolchain.compiler()
    sources = [*project.glob("*_test.cpp"), *project.glob("firmware/*.cpp")]
    wide = any("AP_INT_MAX_W" in header.read_text() for header in project.glob("firmware/*.h"))
    flags = _FLAGS if wide else [*_FLAGS, "-include", _precompiled_types()]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "tb_data").symlink_to(project / "tb_data")
        command = [compiler.program, *flags, *sources, *compiler.link_flags, "-o", "csim"]
        run_tool("g++", command, folder / "compile.log", keep_log=False)
        output = run_tool("C simulation", [folder / "csim"], folder / "csim.log", keep_log=False)
    if not may_warn and (warning := re.search("WARNING.*", output)):
        raise PulsegateError(f"C simulation printed {warning[0]}")
    return output


def _precompiled_types():
    """Reading them takes most of a small project's compilation."""
    compiler = toolchain.compiler()

    def precompile(folder):
        (folder / "types.h").write_text("#include <ap_int.h>\n#include <hls_stream.h>\n")
        run_tool("g++", [compiler.program, *_FLAGS, "types.h"], folder / "compile.log")

    key = [compiler.version, *_FLAGS, *sorted(AMD_TYPES.rglob("*.h"))]
    return cached("amd-types", key, precompile) / "types.h"

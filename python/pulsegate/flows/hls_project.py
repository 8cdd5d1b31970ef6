"""The project that Vitis HLS and Vivado HLS build: sources, a test bench with its data, and Tcl."""

import re
import tempfile
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.firmware.beats import as_beats, limbs
from pulsegate.firmware.core import Core, Stream
from pulsegate.firmware.host.quoting import tcl_word
from pulsegate.firmware.project import write_sources
from pulsegate.firmware.rendering import render
from pulsegate.firmware.triggering import lossless_events
from pulsegate.locations import HLS
from pulsegate.tools import toolchain
from pulsegate.tools.processes import Command, run_tool

from .expectation import expect
from .stimulus import Stimulus, last_flags

_TEMPLATES = Path(__file__).parent / "templates"
_MOST_SAMPLES = 1 << 20  # C simulation is slow, but it always gets one whole record or frame

# Vivado HLS stops at C++11, and both tools synthesise with clang, to which narrowing is an error.
_STRICT = ("-std=c++11", "-pedantic-errors", "-Werror=narrowing")


def write_hls_project(core: Core, stimulus: Stimulus, folder: Path) -> None:
    if stimulus.items(core) * core.item_samples > _MOST_SAMPLES:
        stimulus = stimulus.first(core, max(1, _MOST_SAMPLES // core.item_samples))
    expected = expect(core, stimulus, fifos=False)
    write_sources(core, folder)

    data = folder / "tb_data"
    data.mkdir()
    for port in core.inputs:
        beats = as_beats(port, stimulus.beats(port.name))
        _write_beats(
            data, port, beats, last_flags(stimulus.last, len(beats)) if port.framed else None
        )
    for port in core.outputs:
        _write_beats(data, port, expected.streams[port.name], expected.last.get(port.name))

    counters = {"design_id": core.design_id, **expected.counters}
    settings = {**core.design_settings, **lossless_events(core), **stimulus.settings}
    bench = render(_TEMPLATES / "test.cpp.j2", core=core, settings=settings, counters=counters)
    (folder / f"{core.top}_test.cpp").write_text(bench)
    for tool in ("vitis", "vivado"):
        script = render(_TEMPLATES / "build.tcl.j2", core=core, vitis=tool == "vitis", tcl=tcl_word)
        (folder / f"build_{tool}.tcl").write_text(script)


def run_test_bench(project: Path, *, may_warn: bool = False) -> str:
    """C simulation with g++ and AMD's own ap_types, as hls4ml ships them. Returns its output.

    A warning is an error: one in a kernel is printed at every step, and fills the tool's log.
    """
    ap_types = toolchain.package_folder("hls4ml") / "templates" / "vivado" / "ap_types"
    includes = [f"-isystem{ap_types}", f"-idirafter{HLS / 'open'}"]  # ours for ap_axi_sdata.h
    project = project.absolute()
    compiler = toolchain.compiler()
    with tempfile.TemporaryDirectory(prefix="pulsegate-") as scratch:
        folder = Path(scratch)
        (folder / "tb_data").symlink_to(project / "tb_data")
        sources = [*project.glob("*_test.cpp"), *project.glob("firmware/*.cpp")]
        flags = [*_STRICT, *includes]
        command: Command = [compiler.program, *flags, *sources, *compiler.link_flags, "-o", "csim"]
        run_tool("g++", command, folder / "compile.log", keep_log=False)
        output = run_tool("C simulation", [folder / "csim"], folder / "csim.log", keep_log=False)
    if not may_warn and (warning := re.search("WARNING.*", output)):
        raise PulsegateError(f"C simulation printed {warning[0]}")
    return output


def _write_beats(folder: Path, port: Stream, beats: np.ndarray, last: np.ndarray | None) -> None:
    columns = limbs(beats).view(np.int64).T.tolist()
    if last is not None:
        columns.append(last.astype(int).tolist())
    lines = map(" ".join(["{}"] * len(columns)).format, *columns)
    (folder / f"{port.name}.dat").write_text("\n".join([*lines, ""]))

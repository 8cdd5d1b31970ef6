"""Compile Verilog into a cocotb simulator or a harness library. Every stage is cached.

g++ is called directly, because Verilator's makefiles refuse paths with spaces and would compile
the run-time library again for each model. Memory files are read when a simulation starts, so
they are no part of a model.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pulsegate.cache import Key, cached
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core
from pulsegate.firmware.ports import input_ports, output_ports
from pulsegate.locations import SIM

from . import toolchain
from .processes import Command, run_tool

_HARNESS = SIM / "harness"
_RUNTIME = ("verilated.cpp", "verilated_threads.cpp", "verilated_dpi.cpp")
_VERILATOR_FLAGS = (
    *("--cc", "--vpi", "--prefix", "Vtop", "--timescale", "1ns/1ps", "+define+PULSEGATE_TRACE"),
    *("--no-timing", "-Wno-fatal", "-Wno-lint", "-Wno-style"),  # for RTL that is not ours
    *("--x-initial", "unique"),  # so that a missing reset shows
    *("--output-split", "0", "--output-split-cfuncs", "1000"),  # g++ is slow on long functions
)
_CXX_FLAGS = ("-std=gnu++17", "-w", "-fPIC", "-fno-gnu-unique", "-fno-semantic-interposition")
_WRAP_VALUE_CALLBACKS = "-Wl,--wrap=_ZN12VerilatedVpi12callValueCbsEv"


class UnreadableRtlError(PulsegateError):
    """Verilator cannot compile the Verilog, so nothing is known of what it does."""


@dataclass(frozen=True)
class Model:
    """A verilated and compiled top module."""

    folder: Path
    waves: bool

    def harness_library(self) -> Path:
        def link(folder: Path) -> None:
            objects = [*self._objects(), _object(_HARNESS / "harness.cpp", "-O2")]
            _link(folder, ["-shared", "-Wl,-Bsymbolic", *objects, "-o", "harness.so"])

        return cached("harness", [self.folder.name, _HARNESS / "harness.cpp"], link) / "harness.so"

    def cocotb_simulator(self) -> Path:
        import cocotb_tools.config as cocotb

        main = cocotb.share_dir / "lib" / "verilator" / "verilator.cpp"
        shortcut = _HARNESS / "value_changes.cpp"

        def link(folder: Path) -> None:
            flags = [*_header("-O0"), f"-I{self.folder}", f"-DVM_TRACE={int(self.waves)}"]
            _compile(folder, [*flags, "-c", main, "-o", "main.o"])
            vpi = [_object(_include() / "verilated_vpi.cpp", "-O1"), _object(shortcut, "-O1")]
            library = [f"-L{cocotb.libs_dir}", "-lcocotbvpi_verilator"]
            search = ["-Xlinker", "-rpath", "-Xlinker", str(cocotb.libs_dir)]
            objects: Command = ["main.o", *self._objects(), *vpi, _WRAP_VALUE_CALLBACKS]
            _link(folder, [*objects, *library, *search, "-o", "simulator"])

        key: Key = [self.folder.name, main, shortcut, str(cocotb.libs_dir)]
        return cached("cocotb", key, link) / "simulator"

    def program(self, main: Path) -> Path:
        def link(folder: Path) -> None:
            _compile(folder, [*_header("-O1"), f"-I{self.folder}", "-c", main, "-o", "main.o"])
            _link(folder, ["main.o", *self._objects(), "-o", "program"])

        return cached("programs", [self.folder.name, main], link) / "program"

    def _objects(self) -> list[Path]:
        names = [*_RUNTIME, *(["verilated_vcd_c.cpp"] if self.waves else [])]
        return [*self.folder.glob("*.o"), *(_object(_include() / name, "-O1") for name in names)]


def build_model(
    core: Core, sources: Sequence[Path], *, optimise: bool = True, waves: bool = False
) -> Model:
    """`optimise=False` builds faster and runs slower."""
    return _verilate(core.top, sources, _public_ports(core), "-O1" if optimise else "-O0", waves)


def build_program(top: str, sources: Sequence[Path], main: Path) -> Path:
    """A program of any top module and a C++ file, which includes "Vtop.h" and defines `main`."""
    return _verilate(top, sources, "", "-O1", waves=False).program(main)


def _verilate(top: str, sources: Sequence[Path], public: str, level: str, waves: bool) -> Model:
    flags = [*_VERILATOR_FLAGS, "--top-module", top, *(["--trace-vcd"] if waves else [])]

    def build(folder: Path) -> None:
        tool = toolchain.verilator()
        (folder / "ports.vlt").write_text(public)
        names = [Path(shutil.copy(source, folder)).name for source in sources]
        command: Command = [tool.program, *flags, "-Mdir", ".", "ports.vlt", *names]
        run_tool("Verilator", command, folder / "verilator.log", tool.environment)
        generated = sorted(folder.glob("Vtop*.cpp"))
        once = [path for path in generated if "__Slow" in path.name or "__Syms" in path.name]
        every_clock = [path for path in generated if path not in once]
        once.append(Path(shutil.copy(_HARNESS / "model.cpp", folder)))
        units = {level: every_clock}
        units["-O0"] = units.get("-O0", []) + once
        for unit_level, paths in units.items():
            unit = folder / f"unit{unit_level}.cpp"
            unit.write_text("".join(f'#include "{path.name}"\n' for path in paths))
            _compile(folder, [*_header(unit_level), "-c", unit.name])
        for path in [*generated, *(folder / name for name in names)]:
            path.unlink()

    key: list[str | Path] = [*_versions(), *flags, level, public, _HARNESS / "model.cpp", *sources]
    try:
        return Model(cached("models", key, build), waves)
    except PulsegateError as error:
        raise UnreadableRtlError(str(error)) from error


def _public_ports(core: Core) -> str:
    """Only the ports can be reached from outside, which leaves Verilator free to optimise."""
    access = {"public_flat_rw": input_ports(core), "public_flat_rd": output_ports(core)}
    return "`verilator_config\n" + "".join(
        f'{kind} -module "{core.top}" -var "{port}"\n' for kind in access for port in access[kind]
    )


def _include() -> Path:
    return toolchain.verilator().root / "include"


def _versions() -> list[str]:
    return [toolchain.verilator().version, toolchain.compiler().version, *_CXX_FLAGS]


def _header(level: str) -> list[str]:
    """The flags for an optimisation level, with Verilator's headers precompiled for it."""

    def precompile(folder: Path) -> None:
        (folder / "common.h").write_text('#include "verilated.h"\n#include "verilated_dpi.h"\n')
        _compile(folder, [level, "-x", "c++-header", "common.h", "-o", "common.h.gch"])

    folder = cached("verilator", [*_versions(), level], precompile)
    return [level, "-include", str(folder / "common.h")]


def _object(source: Path, level: str) -> Path:
    def build(folder: Path) -> None:
        _compile(folder, [*_header(level), "-c", source, "-o", "part.o"])

    return cached("verilator", [*_versions(), level, source], build) / "part.o"


def _compile(folder: Path, arguments: Command) -> None:
    includes = [f"-I{_include()}", f"-I{_include() / 'vltstd'}"]
    command = [toolchain.compiler().program, *_CXX_FLAGS, *includes, *arguments]
    run_tool("g++", command, folder / "compile.log")


def _link(folder: Path, arguments: Command) -> None:
    tool = toolchain.compiler()
    run_tool("g++", [tool.program, *arguments, *tool.link_flags, "-pthread"], folder / "link.log")

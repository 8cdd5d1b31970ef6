"""Find Verilator and g++: on PATH if they will do, else from conda-forge into the cache."""

import re
import shutil
import subprocess
from dataclasses import dataclass, field
from functools import cache
from importlib import util
from pathlib import Path

from . import conda

OLDEST_VERILATOR = (5, 46)  # the first to accept the `#0` delays in Vitis's RTL


@dataclass(frozen=True)
class Verilator:
    program: Path
    root: Path
    version: str
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Compiler:
    program: Path
    version: str
    link_flags: tuple[str, ...] = ()


@cache
def verilator() -> Verilator:
    if found := verilator_on_path():
        return found
    root = conda.prefix() / "share" / "verilator"
    program = root.parents[1] / "bin" / "verilator_bin"
    return Verilator(program, root, _ask(program, "--version"), {"VERILATOR_ROOT": str(root)})


@cache
def compiler() -> Compiler:
    if found := compiler_on_path():
        return found
    program = next((conda.prefix() / "bin").glob("*-conda-linux-gnu-g++"))
    # Its C++ library is newer than the one that Python's other extensions have loaded.
    static = ("-static-libstdc++", "-Wl,--exclude-libs,ALL")
    # conda's own link rule breaks if the cache's path has a space.
    flags = (*static, f"-specs={_ask(program, '-print-file-name=builtin.specs')}")
    return Compiler(program, _ask(program, "--version"), flags)


def verilator_on_path() -> Verilator | None:
    program = shutil.which("verilator")
    if program is None:
        return None
    version = _ask(program, "--version")
    number = re.match(r"Verilator (\d+)\.(\d+)", version)
    if number is None or tuple(map(int, number.groups())) < OLDEST_VERILATOR:
        return None
    return Verilator(Path(program), Path(_ask(program, "--getenv", "VERILATOR_ROOT")), version)


def compiler_on_path() -> Compiler | None:
    program = shutil.which("g++")
    return Compiler(Path(program), _ask(program, "--version")) if program else None


def package_folder(name: str) -> Path:
    """Where a package keeps its files, without the cost of importing it."""
    package = util.find_spec(name)
    assert package is not None and package.origin is not None
    return Path(package.origin).parent


def _ask(program: str | Path, *arguments: str) -> str:
    answer = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    return answer.stdout.strip().partition("\n")[0]

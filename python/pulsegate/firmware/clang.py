"""The pinned clang and linker inside the `ziglang` package."""

import importlib.util
import re
import subprocess
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path

from pulsegate.errors import PulsegateError
from pulsegate.locations import HLS

from .core import Kernel

_FLAGS = [
    *("-std=c++14", "-fwrapv", "-fno-exceptions", "-fno-rtti", "-fno-stack-protector"),
    *("-nostdinc", "-w", "-fno-color-diagnostics", "-fno-caret-diagnostics"),
    "-ftrivial-auto-var-init=zero",  # so that a variable may be filled range by range
    "-DNDEBUG",  # hardware has no assert
]
# libc++ and musl, as zig configures them.
_STANDARD_HEADERS = (
    *("libcxx/include", "include"),
    *("libc/include/x86_64-linux-musl", "libc/include/generic-musl"),
)
_LIBCPP = (
    *("ABI_VERSION=1", "ABI_NAMESPACE=__1", "HAS_MUSL_LIBC=1", "PSTL_BACKEND_SERIAL"),
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
)


@cache
def zig() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise PulsegateError("the ziglang package, which holds clang, is not installed")
    return Path(spec.origin).parent / "zig"


def compile_cpp(source: Path, output: Path, streams: str, flags: Sequence[str]) -> str:
    """Compile against the open types; `streams` is the folder of the hls::stream to use."""
    includes = [f"-I{folder}" for folder in (HLS, HLS / "open", HLS / "open" / streams)]
    includes += [f"-isystem{zig().parent / 'lib' / folder}" for folder in _STANDARD_HEADERS]
    includes += [f"-D_LIBCPP_{setting}" for setting in _LIBCPP]
    return run_zig("clang", "-x", "c++", *_FLAGS, *flags, *includes, source, "-o", output)


def run_zig(*arguments: str | Path) -> str:
    done = subprocess.run([zig(), *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise PulsegateError(_first_error(done.stderr))
    return done.stdout


def is_library(file: Path) -> bool:
    """Whether it holds the types that kernels use. A fault there is named at the kernel's line."""
    folders = (HLS / "open", zig().parent.resolve())
    return any(map(file.is_relative_to, folders)) or file in (HLS / "base.hpp", HLS / "ram.hpp")


def _first_error(diagnostics: str) -> str:
    found = re.findall(r"^(.+?)(:\d+:\d+): (?:fatal )?(error|note): (.*)$", diagnostics, re.M)
    if not found:
        return f"clang failed: {diagnostics.strip()}"
    # The notes after an error in a template lead back to where it was used.
    trail = [found[0], *takewhile(lambda line: line[2] == "note", found[1:])]
    file, line, *_ = next((at for at in trail if not is_library(Path(at[0]).resolve())), found[0])
    return f"{Path(file).name}{line}: error: {found[0][3]}"


def headers_of(kernels: Sequence[Kernel]) -> list[Path]:
    """The kernels' headers and every one that they include."""
    found = list(dict.fromkeys([HLS / "base.hpp", *(HLS / k.header for k in kernels)]))
    for header in found:
        for name in re.findall(r'^#include "(.+)"', header.read_text(), re.MULTILINE):
            if (included := (header.parent / name).resolve()) not in found:
                found.append(included)
    return found


def build_key(kernels: Sequence[Kernel]) -> list[str | Path]:
    """What a compiled kernel depends on, besides its own generated source."""
    open_types = sorted(path for path in (HLS / "open").rglob("*") if path.is_file())
    return [str(zig().stat().st_size), Path(__file__), *open_types, *headers_of(kernels)]

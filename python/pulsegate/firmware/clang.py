"""The pinned clang and linker inside the `ziglang` package."""

import importlib.util
import re
import subprocess
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from pulsegate.errors import PulsegateError
from pulsegate.locations import HLS

from .headers import is_own, with_includes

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
    done = subprocess.run([zig(), *arguments], capture_output=True, errors="replace", check=False)
    if done.returncode:
        raise PulsegateError(_first_error(done.stderr, arguments))
    return done.stdout


def is_library(file: Path) -> bool:
    """Whether it holds the types that kernels use. A fault there is named at the kernel's line."""
    folders = (HLS / "open", zig().parent.resolve())
    return any(map(file.is_relative_to, folders)) or file in (HLS / "base.hpp", HLS / "ram.hpp")


def _first_error(diagnostics: str, arguments: Sequence[str | Path]) -> str:
    found = re.findall(r"^(.+?)(:\d+:\d+): (?:fatal )?(error|note): (.*)$", diagnostics, re.M)
    if not found:
        return f"clang failed: {diagnostics.strip()}"
    # The notes after an error lead from a template, or from our generated source, to the kernel.
    trail = [found[0], *takewhile(lambda line: line[2] == "note", found[1:])]
    kernels = (at for at in trail if Path(at[0]) not in arguments)
    file, line, *_ = next((at for at in kernels if not is_library(Path(at[0]).resolve())), found[0])
    return f"{Path(file).name}{line}: error: {found[0][3]}"


def build_key(headers: Iterable[str]) -> list[str | Path]:
    """What a compiled kernel depends on, besides its own generated source."""
    open_types = sorted(path for path in (HLS / "open").rglob("*") if path.is_file())
    files = with_includes(headers)
    # A fault in a user's kernel is reported by the paths that it was compiled from.
    paths = map(str, (zig(), *files)) if any(map(is_own, files)) else ()
    return [str(zig().stat().st_size), Path(__file__), *open_types, *files, *paths]


class SourceLines:
    """Where each line of a module's LLVM IR comes from."""

    def __init__(self, ir: str) -> None:
        self._nodes = dict(re.findall(r"^(!\d+) = (.*)$", ir, re.MULTILINE))
        self._places: dict[str, str] = {}
        self._files: dict[str, tuple[str, bool]] = {}

    def of(self, text: str) -> str:
        """File and line in the kernel's own code, not in a type or a stream that it calls."""
        attached = re.search(r"!dbg (!\d+)", text)
        return self._place(attached[1]) if attached else ""

    def _place(self, node: str) -> str:
        if node not in self._places:
            # A function names its file itself; an instruction's location leaves that to its scope.
            scope = node if self._member(node, "file") else self._member(node, "scope")
            name, library = self._file(self._member(scope, "file"))
            line, caller = self._member(node, "line"), self._member(node, "inlinedAt")
            line = line if line != "0" else self._member(scope, "line")
            outside = caller and (library or not line)
            self._places[node] = self._place(caller) if outside else f"{name}:{line}"
        return self._places[node]

    def _file(self, node: str) -> tuple[str, bool]:
        if node not in self._files:
            file = Path(*(self._member(node, key) for key in ("directory", "filename")))
            self._files[node] = file.name, is_library(file.resolve())
        return self._files[node]

    def _member(self, node: str, key: str) -> str:
        found = re.search(rf'\b{key}: (!\d+|\d+|"[^"]*")', self._nodes.get(node, ""))
        text = found[1].strip('"') if found else ""
        # LLVM writes a byte that is not plain ASCII as a backslash and two hex digits.
        return unquote(text.replace("%", "%25").replace("\\", "%"))

"""Programs that only the tests and the benchmarks call. One that is missing is fetched."""

import os
import shlex
import shutil
from pathlib import Path

from pulsegate.cache import cached
from pulsegate.tools import conda
from pulsegate.tools.toolchain import compiler


def put_compiler_on_path() -> None:
    """Stock hls4ml calls `g++` by that name."""
    if shutil.which("g++"):
        return
    command = shlex.join([str(compiler().program), *compiler().link_flags])

    def write(folder: Path) -> None:
        (folder / "g++").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / "g++").chmod(0o755)

    os.environ["PATH"] += f"{os.pathsep}{cached('compiler', [command], write)}"


def tclsh() -> Path:
    return Path(shutil.which("tclsh") or conda.prefix() / "bin" / "tclsh")

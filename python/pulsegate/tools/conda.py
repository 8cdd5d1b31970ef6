"""Install Verilator, and the g++ and tclsh that come with it, from conda-forge into the cache."""

import asyncio
import logging
import os
import sys
from pathlib import Path

from pulsegate.cache import cached, is_cached

from .processes import run_tool

_PACKAGE = "verilator 5.052.*"


def is_installed() -> bool:
    return is_cached("conda", [_PACKAGE])


def prefix() -> Path:
    """The folder of the installation, which the first call makes."""

    def install(folder: Path) -> None:
        logging.getLogger(__name__).info("Installing Verilator from conda-forge, once")
        # In a process of its own, since a notebook's event loop is already running.
        command = [sys.executable, "-m", __name__]
        run_tool("Installing Verilator from conda-forge", command, folder / "install.log")

    return cached("conda", [_PACKAGE], install) / "prefix"


async def _install(folder: Path) -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], [_PACKAGE], virtual_packages=machine)
    await rattler.install(packages, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(_install(Path("prefix").absolute()))
    os._exit(0)  # rattler's worker threads can crash an interpreter that is shutting down

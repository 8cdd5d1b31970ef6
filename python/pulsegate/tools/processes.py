"""Run an outside tool with its output in a log."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pulsegate.errors import PulsegateError

Command = Sequence[str | Path]


def run_logged(
    command: Command,
    log: Path,
    environment: Mapping[str, str] | None = None,
    *,
    until: str | None = None,
) -> int:
    """Run in the log's folder and return the exit status. An interrupt ends the tool's children.

    The tool is also ended once its log matches the pattern `until`.
    """
    with (
        log.open("w") as output,
        subprocess.Popen(
            command,
            cwd=log.parent,
            env={**os.environ, **(environment or {})},
            stdin=subprocess.DEVNULL,  # the vendor's tools wait at a prompt after a Tcl error
            stdout=output,
            stderr=subprocess.STDOUT,
        ) as process,
    ):
        try:
            while until and process.poll() is None:
                if re.search(until.encode(), log.read_bytes()):
                    _end_tree(process.pid)
                time.sleep(0.2)
            return process.wait()
        except BaseException:
            _end_tree(process.pid)
            raise


def run_tool(
    tool: str,
    command: Command,
    log: Path,
    environment: Mapping[str, str] | None = None,
    *,
    keep_log: bool = True,
    until: str | None = None,
) -> str:
    """The log of a tool that succeeded. An error names the log, unless that is temporary."""
    status = run_logged(command, log, environment, until=until)
    text = log.read_text(errors="replace")
    if status and not (until and re.search(until, text)):
        raise PulsegateError(f"{tool} failed: {first_error(text)}" + f" (log: {log})" * keep_log)
    return text


def first_error(log: str) -> str:
    """The line of a log that best says what went wrong."""
    lines = [line.strip() for line in log.splitlines() if line.strip()] or ["no output"]
    errors = (line for line in lines if re.search(r"^%?error|error:", line, re.IGNORECASE))
    return next(errors, lines[-1])


def _end_tree(pid: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGKILL)

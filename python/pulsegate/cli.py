"""The `pulsegate` command: a flag for each keyword of the Python API, and a printed summary."""

import argparse
import errno
import logging
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

import pulsegate

from . import api, options
from .errors import PulsegateError
from .instruments.protocol import flag

_DESIGN = "a built-in name (tes, gamma, ...), a YAML file, a trained folder or a model file"
_DATA = "recordings, or one folder of channels (default: generated data)"
_RESULT = "a .csv file, or .off for tes, or .n42 or .spe for gamma"
# For each command: its arguments after DESIGN, and what --out names.
COMMANDS: dict[str, tuple[dict[str, dict[str, Any]], tuple[str, str] | None]] = {
    "train": (
        {"--data": {"nargs": "+", "action": "extend", "help": _DATA}},
        ("FOLDER", "for the trained design, or a design for each channel"),
    ),
    "hls": ({}, ("FOLDER", "for the core, its driver, its datasheet and report.json")),
    "weights": ({}, ("FILE", "a .npy file for the driver's load_weights")),
    "sim": (
        {"files": {"nargs": "*", "help": "recordings (default: generated data)"}},
        ("FOLDER", "for junit.xml and logs (default: build/sim/DESIGN)"),
    ),
    "compare": (
        {"files": {"nargs": "*", "help": _DATA}},
        ("FOLDER", "for index.html and summary.json"),
    ),
    "run": (
        {"file": {"help": "a recording, or a folder of channels"}},
        ("RESULT", f"{_RESULT}; a folder for a folder of channels"),
    ),
    "acquire": (
        {"--replay": {"help": "a recording to play through the board (default: its ADC)"}},
        ("RESULT", _RESULT),
    ),
    "generate": ({}, ("FILE", "the data; labels or the true spectrum go beside it")),
    "info": ({"file": {"help": "a waveform or spectrum file"}}, None),
    "doctor": ({}, None),
}
_LOOKED_UP_IN_FILES = {"cells", "critical_path", "vendor_estimates"}


def headline(command: str) -> str:
    return str(getattr(api, command).__doc__).partition("\n")[0]


def command_parser(command: str) -> argparse.ArgumentParser:
    arguments, out = COMMANDS[command]
    parser = argparse.ArgumentParser(f"pulsegate {command}", description=headline(command))
    if out:
        parser.add_argument("design", metavar="DESIGN", help=_DESIGN)
    for name, details in arguments.items():
        parser.add_argument(name, metavar="FILE", **details)
    if out:
        required = command not in ("sim", "acquire")
        parser.add_argument("--out", metavar=out[0], required=required, help=out[1])
    for name, (kind, text) in options.described(command).items():
        form: dict[str, Any] = {"action": "store_true"} if kind is bool else {"type": kind}
        if items := get_args(kind):
            form = {
                "type": str if get_args(items[0]) else items[0],
                "nargs": "+",
                "action": "extend",
            }
        parser.add_argument(flag(name), default=None, help=text, **form)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0, or 1 for an error or a failed check, or 2 for a misspelt command line."""
    commands = "\n".join(f"  {name:10}{headline(name)}" for name in COMMANDS)
    parser = argparse.ArgumentParser(
        "pulsegate",
        usage="pulsegate COMMAND [--help] ...",
        description=f"{pulsegate.__doc__}\n\n{commands}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, help=argparse.SUPPRESS)
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    words = list(sys.argv[1:] if argv is None else argv)
    if words == ["--version"]:
        from importlib.metadata import version

        print("pulsegate", version("pulsegate"))
        return 0
    command = parser.parse_args(words[:1] or ["--help"]).command
    arguments = vars(command_parser(command).parse_intermixed_args(words[1:]))
    arguments = {name: value for name, value in arguments.items() if value != []}
    if command == "acquire" and arguments["out"] is None and arguments["record"] is None:
        command_parser(command).error("one of --out and --record is required")

    log, handler = logging.getLogger("pulsegate"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("pulsegate: %(message)s"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a kill cleans up too
    try:
        summary = getattr(api, command)(**arguments)
    except PulsegateError as error:
        log.error("error: %s", error)
        return 1
    except KeyboardInterrupt:
        log.error("interrupted")
        return 130
    out = arguments.get("out")
    lines = [summary["tools"]] if command == "doctor" else _lines(summary | {"written": out})
    try:
        print(*lines, sep="\n", file=sys.stderr if out == "/dev/stdout" else sys.stdout, flush=True)
    except OSError as error:
        if error.errno not in (
            errno.EPIPE,
            errno.EIO,
        ):  # `head` has had enough, or a closed terminal
            raise
        sys.stdout = None
    return 0 if summary.get("passed", True) else 1


def _lines(summary: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """The figures of a summary. Its tables are for the files that the command wrote."""
    for key, value in summary.items():
        if key in _LOOKED_UP_IN_FILES or value is None:
            continue
        if isinstance(value, Mapping):
            yield from _lines(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield f"{prefix}{key}: {f'{value:.6g}' if isinstance(value, float) else value}"

"""Each command's options: its own and its instruments'. Keywords in Python, flags in a shell."""

import math
import numbers
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypedDict, get_args, get_type_hints

from .errors import PulsegateError
from .instruments import INSTRUMENTS
from .instruments.custom import instrument as custom
from .instruments.gamma import instrument as gamma
from .instruments.protocol import Channel, Instrument, Jobs, Seed, flag
from .instruments.tes import instrument as tes

Baud = Annotated[int, "the rate of the board's serial link (default: 3000000)"]


class ArrayOptions(TypedDict, total=False):
    jobs: Jobs
    scheduler: Annotated[str, "for a folder of channels: a Dask scheduler that shares its files"]


class BuildOptions(TypedDict, total=False):
    flow: Annotated[str, "open, vendor or a tool's name (default: open, then any on PATH)"]
    timing: Annotated[bool, "also place and route with nextpnr, for fmax_mhz"]
    board: Annotated[str, "also put the core on a board: ulx3s, redpitaya or pynq-z2"]
    baud: Baud


class LinkOptions(TypedDict, total=False):
    port: Annotated[str, "a serial device, socket://HOST:PORT, or `simulated`"]
    baud: Baud
    timeout: Annotated[float, "seconds of silence after which the link is lost (default: 5)"]
    seconds: Annotated[float, "how long to run the ADC (default: until Ctrl-C)"]
    adc_input: Annotated[int, "the ADC's input, 1 or 2 (default: 1)"]


class RecordOptions(TypedDict, total=False):
    record: Annotated[Path, "in place of results, save raw samples from the ADC in this .npy file"]
    records: Annotated[int, "with --record: how many triggered records (default: 2000)"]
    record_samples: Annotated[int, "with --record: their length (default: 8192)"]
    trigger: Annotated[
        int, "with --record: the change in 32 samples that triggers (default: 8 times the noise)"
    ]
    burst: Annotated[int, "with --record: so many consecutive samples, in place of records"]
    average: Annotated[int, "with --record: the ADC's samples in each mean (default: 1)"]


class BoardOptions(LinkOptions, RecordOptions):
    pass


class BenchOptions(TypedDict, total=False):
    seed: Seed
    jobs: Jobs
    waves: Annotated[bool, "write a waveform file for each bench"]
    rtl: Annotated[str, "a folder of Verilog to test in place of ours, or `netlist`"]


class InfoOptions(TypedDict, total=False):
    channel: Channel
    plot: Annotated[Path, "also draw what was read, as .png, .svg or .pdf"]


class TrainOptions(ArrayOptions, tes.TrainOptions, gamma.TrainOptions):
    pass


class HlsOptions(BuildOptions, tes.HlsOptions, gamma.HlsOptions, custom.FormatOptions):
    pass


class SimOptions(BenchOptions, tes.SimOptions, gamma.SimOptions, custom.SimOptions):
    pass


class CompareOptions(ArrayOptions, tes.CompareOptions, gamma.CompareOptions, custom.FormatOptions):
    pass


class RunOptions(ArrayOptions, tes.RunOptions, gamma.RunOptions, custom.RunOptions):
    pass


class AcquireOptions(BoardOptions, tes.AcquireOptions, gamma.AcquireOptions, custom.FormatOptions):
    pass


class GenerateOptions(tes.GenerateOptions, gamma.GenerateOptions, custom.GenerateOptions):
    pass


# The options that a command handles itself, whatever the instrument.
_OWN: dict[str, type] = {
    "train": ArrayOptions,
    "hls": BuildOptions,
    "sim": BenchOptions,
    "compare": ArrayOptions,
    "run": ArrayOptions,
    "acquire": BoardOptions,
    "info": InfoOptions,
}
_LEAST = {"seed": 0, "frame_samples": 2}  # of whole numbers; 1 for the others
# What Python may pass for an option of each type, and its name in an error.
_ACCEPTED: dict[Any, tuple[Any, str]] = {
    bool: (bool, "True or False"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str | os.PathLike | numbers.Integral, "a string"),
    Path: (str | os.PathLike, "a path"),
}


def described(command: str) -> dict[str, tuple[Any, str]]:
    """Each option's type and help. The help names the instruments, if not all of them take it."""
    options = _declared(_OWN.get(command))
    takers: dict[str, dict[str, list[str]]] = {}
    kinds = {}
    for instrument in INSTRUMENTS.values():
        for name, (kinds[name], text) in _declared(instrument.options.get(command)).items():
            takers.setdefault(name, {}).setdefault(text, []).append(instrument.name)
    for name, texts in takers.items():
        parts = (
            text if len(names) == len(INSTRUMENTS) else f"{', '.join(names)}: {text}"
            for text, names in texts.items()
        )
        options.setdefault(name, (kinds[name], "; ".join(parts)))
    return options


def checked(command: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, as their declared types."""
    known = described(command)
    if unknown := options.keys() - known.keys():
        raise TypeError(f"{command}() got an unexpected keyword argument {min(unknown)!r}")
    return {
        name: _converted(name, value, known[name][0])
        for name, value in options.items()
        if value is not None
    }


def divided(
    command: str, instrument: Instrument, given: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The command's own options, and the instrument's. One that neither takes is an error."""
    own, its = _declared(_OWN.get(command)), _declared(instrument.options.get(command))
    if stray := given.keys() - own.keys() - its.keys():
        raise PulsegateError(f"{flag(min(stray))} does not apply to a {instrument.name} design")
    return (
        {name: value for name, value in given.items() if name in own},
        {name: value for name, value in given.items() if name in its},
    )


def _declared(options: type | None) -> dict[str, tuple[Any, str]]:
    hints = get_type_hints(options, include_extras=True) if options else {}
    return {name: get_args(hint) for name, hint in hints.items()}


def _converted(name: str, value: Any, kind: Any) -> Any:
    if kind == float | str:
        with suppress(ValueError):
            value = float(value) if isinstance(value, str) else value
        kind = str if isinstance(value, str) else float
    if items := get_args(kind):  # a list, for which one value will do
        several = hasattr(value, "__iter__") and not isinstance(value, str)
        return [_converted(name, item, items[0]) for item in (value if several else [value])]
    if getattr(value, "shape", None) == ():  # a NumPy scalar
        value = value.item()
    accepted, wanted = _ACCEPTED[kind]
    if not isinstance(value, accepted) or (isinstance(value, bool) and kind is not bool):
        raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}")
    value = kind(value)
    if kind is int and value < (least := _LEAST.get(name, 1)):
        raise PulsegateError(f"{flag(name)} must be at least {least}, not {value}")
    if kind is float and not math.isfinite(value):
        raise PulsegateError(f"{flag(name)} must be a finite number, not {value}")
    return value

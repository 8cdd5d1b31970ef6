"""The commands as Python functions. Each returns its summary, and raises PulsegateError."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, Unpack, get_type_hints

from . import options as takes
from .errors import PulsegateError

if TYPE_CHECKING:
    from .designs import Design

File = str | Path
Files = File | Sequence[File]
Summary = dict[str, Any]
Arguments = ParamSpec("Arguments")


def _command(function: Callable[Arguments, Summary]) -> Callable[Arguments, Summary]:
    """A missing file or a full disk is the user's to mend, so it becomes a PulsegateError too."""

    @wraps(function)
    def command(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Summary:
        try:
            return function(*arguments, **keywords)
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise PulsegateError(cause) from error

    return command


# Each command imports what it needs when called, so that `--help` and `run` start quickly.


@_command
def train(
    design: File, data: Files = (), *, out: File, **options: Unpack[takes.TrainOptions]
) -> Summary:
    """Train a design on recordings, a folder of channels, or generated data."""
    return _on_files("train", design, data, out, _checked(options, takes.TrainOptions))


@_command
def hls(design: File, *, out: File, **options: Unpack[takes.HlsOptions]) -> Summary:
    """Write the HLS project and build the IP core, with a vendor tool or the open flow."""
    from .firmware.depths import size_fifos
    from .firmware.parts import check_fits
    from .flows.build import build_ip
    from .instruments import call, parts_of

    given, opened = _checked(options, takes.HlsOptions), _open(design)
    if (only := given.pop("only", None)) is None:
        core = call("build_core", opened)
    elif only in (parts := parts_of(opened)):
        core = parts[only](opened)
    else:
        raise PulsegateError(
            f"--only takes {', '.join(parts) or 'nothing'} for {design}; not {only}"
        )
    check_fits(core)
    size_fifos(core)
    check_fits(core)  # again, now with its FIFOs
    return build_ip(core, Path(out), **given)


@_command
def sim(
    design: File, files: Files = (), *, out: File | None = None, **options: Unpack[takes.SimOptions]
) -> Summary:
    """Run the cocotb benches on the RTL, with recordings or generated data."""
    from .flows.simulation import run_benches
    from .instruments import call

    given, paths = _checked(options, takes.SimOptions), _paths(files)
    opened = _open(design, paths)
    for long_run in ("soak", "full_frames"):
        if (length := given.pop(long_run, None)) is not None:
            if paths:
                raise PulsegateError(f"{takes.flag(long_run)} makes its own data: give it no file")
            seed = [given.pop("seed", 0)] if long_run == "soak" else []
            return dict(call(long_run, opened, length, *seed, **given))
    running = {key: given.pop(key) for key in ("waves", "rtl", "seed", "jobs") if key in given}
    if running.get("rtl", "netlist") != "netlist":
        running["rtl"] = Path(running["rtl"])
    folder = Path(out) if out is not None else Path("build", "sim", Path(design).stem)
    return run_benches(call("benches", opened, paths, **given), folder, **running)


@_command
def compare(
    design: File, files: Files = (), *, out: File, **options: Unpack[takes.CompareOptions]
) -> Summary:
    """Put fixed point beside float, in summary.json and index.html. `passed` is the verdict."""
    return _on_files("compare", design, files, out, _checked(options, takes.CompareOptions))


@_command
def run(design: File, file: File, *, out: File, **options: Unpack[takes.RunOptions]) -> Summary:
    """Apply the firmware, compiled for this machine, to a recording or a folder of channels."""
    if not Path(file).is_dir():
        _refuse_folder(out)
    return _on_files("run", design, file, out, _checked(options, takes.RunOptions))


@_command
def generate(design: File, *, out: File, **options: Unpack[takes.GenerateOptions]) -> Summary:
    """Write simulated data that suit the design."""
    from .instruments import call

    given = _checked(options, takes.GenerateOptions)
    _refuse_folder(out)
    return dict(call("generate", _open(design), Path(out), **given) or {})


@_command
def info(file: File, **options: Unpack[takes.InfoOptions]) -> Summary:
    """Say what is read from a waveform or spectrum file."""
    from .files.description import describe_file

    return describe_file(Path(file), **_checked(options, takes.InfoOptions))


@_command
def doctor() -> Summary:
    """Show which tools were found, and how to get the missing ones."""
    from .tools.doctor import describe, examine

    findings = examine()
    return {"tools": describe(findings), "passed": all(f.found or not f.required for f in findings)}


def _checked(options: Mapping[str, Any], known: type) -> dict[str, Any]:
    """The options that were given, as their declared types."""
    types = get_type_hints(known)
    if unknown := options.keys() - types.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given: dict[str, Any] = {
        k: Path(v) if types[k] is Path else v for k, v in options.items() if v is not None
    }
    for name, value in given.items():
        if types[name] is int and value < (least := 0 if name == "seed" else 1):
            raise PulsegateError(f"{takes.flag(name)} must be at least {least}, not {value}")
        if types[name] is float and not math.isfinite(value):
            raise PulsegateError(f"{takes.flag(name)} must be a finite number, not {value}")
    return given


def _refuse_folder(out: File) -> None:
    if str(out).endswith("/") or Path(out).is_dir():
        raise PulsegateError(f"--out {out} names a folder, and the result is a file")


def _paths(files: Files) -> list[Path]:
    return [Path(files)] if isinstance(files, File) else [Path(file) for file in files]


def _open(design: File, files: Sequence[Path] = ()) -> "Design[Any]":
    """The design; of an array's designs, the one for the files' channel."""
    from .instruments import open_design

    if Path(design).is_dir() and not Path(design, "trained.json").exists():
        from .batch import channel_design, is_array_design

        if is_array_design(design):
            if not files:
                raise PulsegateError(
                    f"{design} holds an array's designs: give one channel's folder"
                )
            if len(designs := {channel_design(design, file) for file in files}) > 1:
                raise PulsegateError("the files are of different channels: give their folder")
            design = designs.pop()
    return open_design(design)


def _on_files(
    command: str, design: File, files: Files, out: File, options: dict[str, Any]
) -> Summary:
    paths = _paths(files)
    if not any(path.is_dir() for path in paths):
        if "scheduler" in options:
            raise PulsegateError("--scheduler is for a folder of channels")
        return _apply(command, design, paths, Path(out), options)
    if len(paths) > 1:
        raise PulsegateError("give one folder of channels, or files; not both")
    from .batch import is_array_design, process_array
    from .instruments import open_design, prepare

    spread = {key: options.pop(key, None) for key in ("jobs", "scheduler")}
    if not is_array_design(design):  # one error now, and not one for each channel
        prepare(command, open_design(design), **options)
    # A worker elsewhere has another working directory.
    options = {k: v.absolute() if isinstance(v, Path) else v for k, v in options.items()}
    return process_array(
        partial(_on_channel, command, options),
        design,
        paths[0],
        out,
        command=command,
        load=open_design,
        suffix=".csv" if command == "run" else "",
        options=options,
        copies=options.get("good_records"),
        **spread,
    )


def _on_channel(
    command: str, options: dict[str, Any], design: str, file: Path, out: Path
) -> Summary:
    own = {"good_records": options["good_records"] / file.name} if "good_records" in options else {}
    return _apply(command, design, [file], out, options | own | {"jobs": 1})


def _apply(
    command: str, design: File, files: list[Path], out: Path, options: dict[str, Any]
) -> Summary:
    from .instruments import call, open_design

    data = files[0] if command == "run" else files
    summary = dict(call(command, _open(design, files), data, out, **options) or {})
    if command == "train":
        # Converting now, while TensorFlow is loaded, spares the first `run` from loading it.
        call("build_core", open_design(out), emulation=True)
    return summary

"""The commands as Python functions. Each returns its summary, and raises PulsegateError."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec, Unpack

from . import dispatch
from . import options as takes
from .arguments import Data, Datum, File, file_of, path_of, source_of, sources_of
from .errors import PulsegateError
from .instruments import instrument_of
from .instruments.protocol import Summary, flag

Arguments = ParamSpec("Arguments")


def _command(function: Callable[Arguments, Summary]) -> Callable[Arguments, Summary]:
    """A missing file or a full disk is the user's to mend, so it becomes a PulsegateError too."""

    @wraps(function)
    def command(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Summary:
        from .files.mapping import watching_mapped_files

        try:
            with watching_mapped_files():
                return function(*arguments, **keywords)
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise PulsegateError(cause) from error

    return command


def _check_long_run(option: str, files: list[Path], given: dict[str, object]) -> None:
    """A long run makes its own data, so files and the benches' options would be ignored."""
    if files:
        raise PulsegateError(f"{flag(option)} makes its own data: give it no file")
    if others := given.keys() - {option, "seed", "jobs"}:
        raise PulsegateError(f"{flag(min(others))} does not apply with {flag(option)}")


# Each command imports what it needs when called, so that `--help` and `run` start quickly.


@_command
def train(
    design: File, data: Data = None, *, out: File, **options: Unpack[takes.TrainOptions]
) -> Summary:
    """Train a design on recordings, a folder of channels, or generated data.

    Parameters
    ----------
    design : str or path
        A built-in name, a YAML file or a trained folder.
    data : path, numpy.ndarray or a list of them, optional
        Recordings, or one folder of channels. An array is a stream, or records x samples.
        Generated data if not given.
    out : path
        The folder for the trained design.
    **options
        The flags of ``pulsegate train --help``, with underscores.

    Returns
    -------
    dict
        What was learned, and from which data.

    Examples
    --------
    >>> pulsegate.train("tes", records, out="chan1", keep_fraction=0.98)
    """
    sources, given = sources_of("data", data), takes.checked("train", options)
    return dispatch.on_data("train", design, sources, path_of("out", out), given)


@_command
def hls(design: File, *, out: File, **options: Unpack[takes.HlsOptions]) -> Summary:
    """Write the HLS project and build the IP core, with the open flow and any vendor tool.

    Parameters
    ----------
    design : str or path
        A built-in name, a YAML file, a trained folder or a model file.
    out : path
        The folder for the core, its driver, its datasheet and ``report.json``.
    **options
        The flags of ``pulsegate hls --help``, with underscores.

    Returns
    -------
    dict
        The content of ``report.json``: the flow, the resources and the measured clocks. With
        `board`, the key ``board`` holds that of ``board/report.json``.
    """
    from .flows.build import build_ip

    given, folder = takes.checked("hls", options), path_of("out", out)
    opened = dispatch.design_for("hls", design)
    own, its = takes.divided("hls", instrument_of(opened), given)
    core = instrument_of(opened).build_core(opened, its)
    board = {name: own.pop(name) for name in ("board", "baud") if name in own}
    if not board:
        return build_ip(core, folder, **own)
    if "board" not in board:
        raise PulsegateError("--baud is for a board: add --board")
    from .boards.build import build_board, check_board

    check_board(core, **board)
    report = build_ip(core, folder, **own)
    built = build_board(core, out=folder / "board", vendor=own.get("flow") != "open", **board)
    return report | {"board": built, "passed": built["passed"]}


@_command
def weights(design: File, *, out: File) -> Summary:
    """Write a design's weights and thresholds for a core that is already built.

    Parameters
    ----------
    design : str or path
        A design whose weights load at run time: a TES tagger, a gamma design with filters and
        the U-Net, or a model with ``BramFactor``.
    out : path
        The .npy file for the driver's ``load_weights``.

    Returns
    -------
    dict
        The ``design_id`` of the cores that take them.
    """
    from .files.output import atomic_file
    from .firmware.loading import WEIGHTS_FILE

    file, opened = file_of("out", out), dispatch.design_for("hls", design)
    core = instrument_of(opened).build_core(opened, {})
    if WEIGHTS_FILE not in core.host_files:
        raise PulsegateError(f"the weights of {design} are part of its core: use `hls`")
    with atomic_file(file) as temporary:
        temporary.write_bytes(core.host_files[WEIGHTS_FILE])
    return {"design_id": f"{core.design_id:#010x}"}


@_command
def sim(
    design: File,
    files: File | list[File] | None = None,
    *,
    out: File | None = None,
    **options: Unpack[takes.SimOptions],
) -> Summary:
    """Run the cocotb benches on the RTL, with recordings or generated data.

    Parameters
    ----------
    design : str or path
        A built-in name, a YAML file, a trained folder or a model file.
    files : path or a list of them, optional
        Recordings to feed the core. Generated data if not given.
    out : path, optional
        The folder for ``junit.xml`` and the logs; ``build/sim/DESIGN`` if not given.
    **options
        The flags of ``pulsegate sim --help``, with underscores.

    Returns
    -------
    dict
        The number of tests and of failures, or a long run's counts.
    """
    from .flows.simulation import run_benches

    given = takes.checked("sim", options)
    paths = [path_of("files", source) for source in sources_of("files", files)]
    opened = dispatch.design_for("sim", design, paths)
    folder = Path("build", "sim", Path(design).stem) if out is None else path_of("out", out)
    own, its = takes.divided("sim", instrument_of(opened), given)
    if long_runs := its.keys() & instrument_of(opened).long_runs:
        _check_long_run(max(long_runs), paths, given)
    result = instrument_of(opened).sim(opened, paths, its)
    if isinstance(result, list):
        if own.get("rtl", "netlist") != "netlist":
            own["rtl"] = Path(own["rtl"])
        result = run_benches(result, folder, **own)
    return dispatch.saying_if_generated(result, paths)


@_command
def compare(
    design: File, files: Data = None, *, out: File, **options: Unpack[takes.CompareOptions]
) -> Summary:
    """Put fixed point beside float, in summary.json and index.html. `passed` is the verdict.

    Parameters
    ----------
    design : str or path
        A built-in name, a YAML file, a trained folder or a model file.
    files : path, numpy.ndarray or a list of them, optional
        Recordings, or one folder of channels. Generated data if not given.
    out : path
        The folder for the report.
    **options
        The flags of ``pulsegate compare --help``, with underscores.

    Returns
    -------
    dict
        The content of ``summary.json``.
    """
    sources, given = sources_of("files", files), takes.checked("compare", options)
    return dispatch.on_data("compare", design, sources, path_of("out", out), given)


@_command
def run(
    design: File, file: Datum, *, out: File | None = None, **options: Unpack[takes.RunOptions]
) -> Summary:
    """Apply the firmware, compiled for this machine, to a recording or a folder of channels.

    Parameters
    ----------
    design : str or path
        A built-in name, a YAML file, a trained folder or a model file.
    file : path or numpy.ndarray
        A recording, or a folder of channels. An array is a stream, records x samples, or a
        model's inputs; a model with several takes a dict of arrays by input name.
    out : path, optional
        The file for the results, or a folder for a folder of channels. If it is not given,
        nothing is written and the results are returned.
    **options
        The flags of ``pulsegate run --help``, with underscores.

    Returns
    -------
    dict
        The run's totals. With no `out`, ``columns`` holds an array for each column of the CSV
        file, and for spectra ``frame_columns`` holds those of ``NAME.frames.csv``.

    Examples
    --------
    >>> columns = pulsegate.run("chan1", records)["columns"]
    >>> clean = records[columns["good"]]
    """
    source, given = source_of("file", file), takes.checked("run", options)
    named = path_of if dispatch.is_folder(source) else file_of
    return dispatch.on_data(
        "run", design, [source], None if out is None else named("out", out), given
    )


@_command
def acquire(
    design: File,
    replay: "Datum | None" = None,
    *,
    out: File | None = None,
    **options: Unpack[takes.AcquireOptions],
) -> Summary:
    """Take results from a board that `hls --board` built, and write what `run` writes.

    Parameters
    ----------
    design : str or path
        The design whose bitstream is on the board.
    replay : path or numpy.ndarray, optional
        A recording to play through the board, which is then checked against the emulator.
        If it is not given, the board's ADC is the source.
    out : path, optional
        The file for the results. If it is not given, they are returned, as by `run`.
    **options
        The flags of ``pulsegate acquire --help``, with underscores. `port` is required.
        With `record`, raw samples for `train` are saved in place of results.

    Returns
    -------
    dict
        The totals of `run`, how the run ``ended``, and what was lost. ``passed`` is false after
        a lost link, lost samples or an interrupted replay; what had come is written even so.
    """
    given = takes.checked("acquire", options)
    if "port" not in given:
        raise PulsegateError("name the board's --port, such as /dev/ttyUSB0 or simulated")
    source = None if replay is None else source_of("replay", replay)
    if source is not None and dispatch.is_folder(source):
        raise PulsegateError(f"{source} is a folder: replay one recording at a time")
    if source is not None and (unused := given.keys() & {"seconds", "adc_input"}):
        raise PulsegateError(f"{flag(min(unused))} is for the ADC, and not for --replay")
    file = None if out is None else file_of("out", out)
    opened = dispatch.design_for("acquire", design, [] if source is None else [source])
    link, its = takes.divided("acquire", instrument_of(opened), given)
    raw = {name: link.pop(name) for name in takes.RecordOptions.__annotations__ if name in link}
    if not raw:
        return instrument_of(opened).acquire(opened, source, file, link, its)
    if "record" not in raw:
        raise PulsegateError(f"{flag(min(raw))} is for raw samples: add --record FILE")
    if others := [*its, *["replay"] * (source is not None), *["out"] * (file is not None)]:
        raise PulsegateError(f"{flag(others[0])} does not apply with --record")
    from .boards.recording import record_adc

    return record_adc(instrument_of(opened).build_core(opened, {}), link, **raw)


@_command
def generate(design: File, *, out: File, **options: Unpack[takes.GenerateOptions]) -> Summary:
    """Write simulated data that suit the design.

    Parameters
    ----------
    design : str or path
        A built-in name, a YAML file, a trained folder or a model file.
    out : path
        The file to write. Its labels or true spectrum go beside it.
    **options
        The flags of ``pulsegate generate --help``, with underscores.

    Returns
    -------
    dict
        What was simulated.
    """
    given, file = takes.checked("generate", options), file_of("out", out)
    opened = dispatch.design_for("generate", design)
    _, its = takes.divided("generate", instrument_of(opened), given)
    return dispatch.saying_if_generated(instrument_of(opened).generate(opened, file, its), [])


@_command
def info(file: File, **options: Unpack[takes.InfoOptions]) -> Summary:
    """Say what is read from a waveform or spectrum file.

    Parameters
    ----------
    file : path
        Any file that the other commands read. Every sample is checked.
    **options
        The flags of ``pulsegate info --help``.

    Returns
    -------
    dict
        The format, the shape, the sample period or calibration, and the range of the values.
    """
    from .files.description import describe_file

    return describe_file(path_of("file", file), **takes.checked("info", options))


@_command
def doctor() -> Summary:
    """Show which tools were found, and how to get the missing ones.

    Returns
    -------
    dict
        ``tools``, a table as text, and ``passed``, which is false if a required tool is missing.
    """
    from .tools.doctor import describe, examine

    findings = examine()
    return {"tools": describe(findings), "passed": all(f.found or not f.required for f in findings)}

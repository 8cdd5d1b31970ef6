"""Handing a command to the design's instrument: once, or for each channel of a folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .arguments import File, path_of
from .errors import PulsegateError
from .files.inputs import Source
from .instruments import instrument_of, open_design
from .instruments.protocol import Summary
from .options import divided

if TYPE_CHECKING:
    from .designs import Design

_FOR_A_WHOLE_ARRAY = ("hls", "sim", "run", "acquire", "generate")


def is_folder(source: Source) -> bool:
    return isinstance(source, Path) and source.is_dir()


def saying_if_generated(summary: Summary, sources: Sequence[Source]) -> Summary:
    return summary if sources else {"data": "generated"} | summary


def design_for(command: str, design: File, sources: Sequence[Source] = ()) -> "Design[Any]":
    """The design. Of an array's designs, the one for the files' channel, or else them all."""
    path = path_of("design", design, "a built-in name or a path")
    name = design if isinstance(design, str) else path  # "./tes" is not the built-in tes
    if path.is_dir() and not (path / "trained.json").exists():
        from .batch import channel_design, is_array_design

        if is_array_design(name):
            files = [source for source in sources if isinstance(source, Path)]
            if command in _FOR_A_WHOLE_ARRAY and not any(_is_a_channel(path, f) for f in files):
                return _array_design(path)
            if not files:
                raise PulsegateError(f"{name} holds an array's designs: give one channel's folder")
            if len(designs := {channel_design(name, file) for file in files}) > 1:
                raise PulsegateError("the files are of different channels: give their folder")
            name = designs.pop()
    return open_design(name)


def _is_a_channel(array: Path, file: Path) -> bool:
    from .files.recordings.ljh import channel_in_name

    named = any((array / name).is_dir() for name in (file.stem, file.name))
    return not file.is_dir() and bool(named or channel_in_name(file))


def _array_design(array: Path) -> "Design[Any]":
    """Its channels in the order of their chanN or, where names have none, numbered from 0."""
    from .files.recordings.ljh import channel_in_name

    folders = sorted(found.parent for found in array.glob("[!.]*/trained.json"))
    named = [channel_in_name(folder) for folder in folders]
    numbers = [int(n) for n in named if n] if all(named) else list(range(len(folders)))
    if twice := [number for number, count in Counter(numbers).items() if count > 1]:
        raise PulsegateError(f"{array} has several designs for chan{twice[0]}")
    channels = {str(n): open_design(own) for n, own in sorted(zip(numbers, folders, strict=True))}
    if {own.config.instrument for own in channels.values()} != {"tes"}:
        raise PulsegateError(f"only TES designs share a core: give one folder of {array}")
    return replace(next(iter(channels.values())), name=str(array), channels=channels)


def on_data(
    command: str, design: File, sources: list[Source], out: Path | None, options: dict[str, Any]
) -> Summary:
    """`train`, `compare` or `run`."""
    if not any(map(is_folder, sources)):
        if "scheduler" in options:
            raise PulsegateError("--scheduler is for a folder of channels")
        return _apply(command, design, sources, out, options)
    if len(sources) > 1:
        raise PulsegateError("give one folder of channels, or files; not both")
    if out is None:
        raise PulsegateError("a folder of channels gives a folder of results: name it with `out`")
    if "events" in options:
        raise PulsegateError("--events writes one channel's list: run each file by itself")
    return _on_array(command, design, Path(str(sources[0])), out, options)


def _on_array(
    command: str, design: File, folder: Path, out: Path, options: dict[str, Any]
) -> Summary:
    from .batch import is_array_design, process_array
    from .files import off

    name = design if isinstance(design, str) else path_of("design", design)
    spread = {key: options.pop(key, None) for key in ("jobs", "scheduler")}
    if not is_array_design(name):  # one error now, and not one for each channel
        divided(command, instrument_of(open_design(name)), options)
    # A worker elsewhere has another working directory.
    options = {k: v.absolute() if isinstance(v, Path) else v for k, v in options.items()}
    kind = options.get("format", "off" if out.suffix.lower() == off.SUFFIX else "csv")
    if kind not in ("csv", "off"):
        raise PulsegateError(f"--format is csv or off, not {kind}")
    summary = process_array(
        partial(_on_channel, command, options),
        name,
        folder,
        out,
        command=command,
        load=open_design,
        suffix=f".{kind}" if command == "run" else "",
        options=options,
        copies=options.get("good_records"),
        **spread,
    )
    if command == "run" and kind == "off":
        off.copy_experiment_states(folder, out)
    return summary


def _on_channel(
    command: str, options: dict[str, Any], design: str, file: Path, out: Path
) -> Summary:
    own = {"good_records": options["good_records"] / file.name} if "good_records" in options else {}
    return _apply(command, design, [file], out, options | own | {"jobs": 1})


def _apply(
    command: str, design: File, sources: list[Source], out: Path | None, options: dict[str, Any]
) -> Summary:
    opened = design_for(command, design, sources)
    instrument = instrument_of(opened)
    _, its = divided(command, instrument, options)
    if command == "run":
        return instrument.run(opened, sources[0], out, its)
    assert out is not None
    if command == "compare":
        return saying_if_generated(instrument.compare(opened, sources, out, its), sources)
    summary = instrument.train(opened, sources, out, its)
    instrument.prepare_emulator(open_design(out))  # now, while TensorFlow is loaded
    return saying_if_generated(summary, sources)

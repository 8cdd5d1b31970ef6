"""Handing a command to the design's instrument: once, or for each channel of a folder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .arguments import File, path_of
from .errors import PulsegateError
from .files.inputs import Source
from .instruments import instrument_of, open_design
from .instruments.protocol import FolderRun, Summary, SumsChannels, TrainsTogether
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
    if not path.is_dir() or (path / "trained.json").exists():
        return open_design(name)
    from .batch import channel_design, is_array_design, is_one_channel, whole_array  # a slow import

    if not is_array_design(name):
        return open_design(name)
    files = [source for source in sources if isinstance(source, Path)]
    if command in _FOR_A_WHOLE_ARRAY and not any(is_one_channel(path, file) for file in files):
        array = whole_array(path, open_design)
        if not instrument_of(array).channels_share_a_core:
            raise PulsegateError(
                f"{array.config.instrument} designs do not share a core: give one folder of {path}"
            )
        return array
    if not files:
        raise PulsegateError(f"{name} holds an array's designs: give one channel's folder")
    if len(designs := {channel_design(name, file) for file in files}) > 1:
        raise PulsegateError("the files are of different channels: give their folder")
    return open_design(designs.pop())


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
    return _on_array(command, design, Path(str(sources[0])), out, options)


def _on_array(
    command: str, design: File, folder: Path, out: Path, options: dict[str, Any]
) -> Summary:
    from .batch import any_design, process_array
    from .batch.drafts import Together

    name = design if isinstance(design, str) else path_of("design", design)
    spread = {key: options.pop(key, None) for key in ("jobs", "scheduler")}
    instrument = instrument_of(opened := any_design(name, open_design))
    _, its = divided(command, instrument, options)  # one error now, and not one for each channel
    suffix, copies, finish = instrument.folder_run(out, its) if command == "run" else FolderRun("")
    # A worker elsewhere has another working directory.
    options = {k: v.absolute() if isinstance(v, Path) else v for k, v in options.items()}
    sums = instrument if command != "train" and isinstance(instrument, SumsChannels) else None
    options = {k: v for k, v in options.items() if not (sums and k in sums.sum_options)}
    together = None
    if command == "train" and isinstance(instrument, TrainsTogether):
        given = instrument, {key: options[key] for key in its}
        together = Together(
            partial(_draft, *given), partial(_join, *given), partial(_finish, *given)
        )
    summary = process_array(
        partial(_on_channel, command, options, copies),
        name,
        folder,
        out,
        command=command,
        load=open_design,
        suffix=suffix,
        options=options,
        copies=options.get(copies) if copies else None,
        together=together,
        **spread,
    )
    results = summary.pop("results")
    if finish:
        finish(folder, out)
    if sums and results:
        summary |= sums.sum_channels(command, opened, results, out, its)
    return summary


def _on_channel(
    command: str, options: dict[str, Any], copies: str | None, design: str, file: Path, out: Path
) -> Summary:
    from .files.mapping import watching_mapped_files

    own = {copies: options[copies] / file.name} if copies in options else {}
    with watching_mapped_files():
        return _apply(command, design, [file], out, options | own | {"jobs": 1})


def _draft(
    instrument: TrainsTogether, options: dict[str, Any], design: str, file: Path, out: Path
) -> None:
    from .files.mapping import watching_mapped_files

    with watching_mapped_files():
        instrument.write_draft(design_for("train", design, [file]), file, out, options)


def _join(
    instrument: TrainsTogether, options: dict[str, Any], design: str, drafts: Sequence[Path]
) -> None:
    instrument.train_drafts(open_design(design), drafts, options)


def _finish(
    instrument: TrainsTogether,
    options: dict[str, Any],
    design: str,
    file: Path,
    draft: Path,
    out: Path,
) -> Summary:
    from .files.mapping import watching_mapped_files

    with watching_mapped_files():
        return instrument.train_from(design_for("train", design, [file]), file, draft, out, options)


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

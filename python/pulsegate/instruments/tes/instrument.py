"""The TES tagger as the commands see it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypedDict

from pulsegate.errors import PulsegateError
from pulsegate.instruments.protocol import Channel, FolderRun, Jobs, Lines, Seed, Soak, Summary

if TYPE_CHECKING:
    from pulsegate.designs import Design
    from pulsegate.files.inputs import Source
    from pulsegate.firmware.core import Core
    from pulsegate.flows.simulation import Bench

    from .config import Config


class TrainOptions(TypedDict, total=False):
    seed: Seed
    channel: Channel
    keep_fraction: Annotated[float, "the share of good pulses that the cut keeps"]
    noise: Annotated[Path, "noise records, or a folder with each chanN's (default: pre-triggers)"]
    line: Annotated[Lines, "calibrate on these lines, such as MnKa or 5.9keV"]


class HlsOptions(TypedDict, total=False):
    part: Annotated[str, "build for this AMD part, in place of the design's target.part"]


class SimOptions(TypedDict, total=False):
    seed: Seed
    channel: Channel
    records: Annotated[int, "records to simulate from each file"]
    soak: Soak


class CompareOptions(TypedDict, total=False):
    channel: Channel
    jobs: Jobs


class RunOptions(TypedDict, total=False):
    channel: Channel
    jobs: Jobs
    good_records: Annotated[Path, "also write the good records to this LJH file or folder"]
    format: Annotated[str, "of the results for a folder of channels: csv (default) or off"]
    spectrum: Annotated[Path, "also write the summed spectrum as .csv, .n42 or .spe"]
    neighbours: Annotated[Path, "a YAML map of each channel's neighbours (default: chanN-1, N+1)"]


class AcquireOptions(TypedDict, total=False):
    channel: Channel
    good_records: Annotated[Path, "also write the good records to this LJH file"]


class GenerateOptions(TypedDict, total=False):
    seed: Seed
    records: Annotated[int, "how many records"]
    frames: Annotated[int, "the length of an array's stream, in samples of each channel"]


class Tes:
    name = "tes"
    long_runs = ("soak",)
    channels_share_a_core = True
    sum_options = ("spectrum",)
    options: ClassVar[Mapping[str, type]] = {
        "train": TrainOptions,
        "hls": HlsOptions,
        "sim": SimOptions,
        "compare": CompareOptions,
        "run": RunOptions,
        "acquire": AcquireOptions,
        "generate": GenerateOptions,
    }

    def config_class(self) -> "type[Config]":
        from .config import Config

        return Config

    def build_core(self, design: "Design[Config]", options: HlsOptions) -> "Core":
        from .firmware.core import build_core, on_part

        return build_core(on_part(design, options.get("part")))

    def prepare_emulator(self, design: "Design[Config]") -> None:
        from .firmware.core import single_core

        single_core(design, emulation=True)

    def train(
        self, design: "Design[Config]", data: "Sequence[Source]", out: Path, options: TrainOptions
    ) -> Summary:
        from .training.train import train

        return train(design, data, out, **options)

    def write_draft(
        self, design: "Design[Config]", data: Path, draft: Path, options: TrainOptions
    ) -> None:
        from .training.train import write_draft

        if design.config.model.kind == "vae":
            write_draft(design, data, draft, options.get("channel"), options.get("seed", 0))

    def train_drafts(
        self, design: "Design[Config]", drafts: Sequence[Path], options: TrainOptions
    ) -> None:
        from .training.train import train_drafts

        train_drafts(design.config, drafts, options.get("seed", 0))

    def train_from(
        self, design: "Design[Config]", data: Path, draft: Path, out: Path, options: TrainOptions
    ) -> Summary:
        from .training.train import train

        return train(design, [data], out, draft if draft.exists() else None, **options)

    def sim(
        self, design: "Design[Config]", files: Sequence[Path], options: SimOptions
    ) -> "list[Bench] | Summary":
        from .verification.benches import benches, soak

        if "soak" in options:
            return soak(design, options["soak"], options.get("seed", 0))
        records = options.get("records", 4)
        return benches(design, files, channel=options.get("channel"), records=records)

    def compare(
        self, design: "Design[Config]", data: "Sequence[Source]", out: Path, options: CompareOptions
    ) -> Summary:
        from .commands.comparison import compare

        return compare(design, data, out, **options)

    def run(
        self, design: "Design[Config]", data: "Source", out: Path | None, options: RunOptions
    ) -> Summary:
        from .channels import is_array
        from .commands.running import run

        if is_array(design) and "channel" not in options:
            from .commands.array_running import run_array
            from .signals.streams import holds_records, open_array_data

            if not holds_records(design, recording := open_array_data(data)):
                return run_array(design, recording, out, **options)
        if "neighbours" in options:
            raise PulsegateError("--neighbours is for an array's stream")
        return run(design, data, out, **options)  # type: ignore[misc]

    def folder_run(self, out: Path, options: RunOptions) -> FolderRun:
        from pulsegate.files import off

        kind = options.get("format", "off" if out.suffix.lower() == off.SUFFIX else "csv")
        if kind not in ("csv", "off"):
            raise PulsegateError(f"--format is csv or off, not {kind}")
        if "neighbours" in options:
            raise PulsegateError("--neighbours is for an array's stream")
        finish = off.copy_experiment_states if kind == "off" else None
        return FolderRun(f".{kind}", "good_records", finish)

    def sum_channels(
        self,
        command: str,
        design: "Design[Config]",
        results: Sequence[Path],
        out: Path,
        options: Any,
    ) -> Summary:
        from .commands.folders import finish_run, sum_reports

        if command == "compare":
            return sum_reports(results, out)
        return finish_run(design, results, options.get("spectrum"))

    def acquire(
        self,
        design: "Design[Config]",
        replay: "Source | None",
        out: Path | None,
        link: Mapping[str, Any],
        options: AcquireOptions,
    ) -> Summary:
        from .commands.acquisition import acquire

        return acquire(design, replay, out, link, **options)

    def generate(self, design: "Design[Config]", out: Path, options: GenerateOptions) -> Summary:
        from .commands.generation import generate

        return generate(design, out, **options)

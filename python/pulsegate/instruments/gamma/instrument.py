"""The gamma spectrometer as the commands see it."""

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

KnownRate = Annotated[float, "the true rate in pulses a sample, in place of the estimate"]
Force = Annotated[
    bool, "take a recording that does not seem to fit the design, and keep flagged frames"
]


class TrainOptions(TypedDict, total=False):
    seed: Seed
    channel: Channel
    library: Annotated[Path, "a folder of measured spectra to train on as well"]
    frames: Annotated[int, "simulated frames to train on"]
    steps: Annotated[int, "steps of float training"]
    fresh: Annotated[bool, "start from random weights, not from the design's"]
    adc_bits: Annotated[int, "with --data: the ADC's width, if it is not the design's"]
    front_end: Annotated[str, "with --data: filters or views (default: whichever suits it)"]
    line: Annotated[Lines, "with --data: calibrate on these lines, in keV"]
    hold: Annotated[float, "the line of --line on which the core holds its gain"]
    channels: Annotated[int, "with --data: the spectrum's length, from 1024 to 16384"]
    full_scale: Annotated[float, "with --line: the spectrum's end, in keV"]


class HlsOptions(TypedDict, total=False):
    only: Annotated[str, "build just the front-end, the segmenter or the histogram"]


class SimOptions(TypedDict, total=False):
    seed: Seed
    channel: Channel
    soak: Soak
    full_frames: Annotated[int, "instead of the benches, this many whole frames"]


class CompareOptions(TypedDict, total=False):
    channel: Channel
    baselines: Annotated[bool, "show the classical methods too"]
    known_rate: KnownRate
    force: Force


class AcquireOptions(TypedDict, total=False):
    channel: Channel
    known_rate: KnownRate
    frame_samples: Annotated[int, "samples in a frame"]
    summed: Annotated[bool, "write one spectrum, the sum of the frames"]
    events: Annotated[Path, "also write each pulse's time, energy and flags as CSV"]
    force: Force


class RunOptions(AcquireOptions, total=False):
    jobs: Jobs
    method: Annotated[
        str,
        "network (default), or one that needs no training: uncorrected, short-cut, "
        "inversion, shaped-cut, shaped-inversion; with filters, network or classical",
    ]


class GenerateOptions(TypedDict, total=False):
    seed: Seed
    source: Annotated[str, "nuclides, such as Cs-137 or 2*Co-60+Ba-133"]
    rate: Annotated[float, "pulses a sample"]
    rate_cps: Annotated[float, "pulses a second, in place of --rate"]
    detector: Annotated[
        str,
        "not the design's: hpge, hpge-reset, czt, labr3, labr3-250, labr3-ac or sdd",
    ]
    frames: Annotated[int, "the stream's length in frames"]
    library: Annotated[Path, "take the source from this folder of spectra"]


class Gamma:
    name = "gamma"
    long_runs = ("soak", "full_frames")
    channels_share_a_core = False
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
        from .firmware.core import PARTS, build_core

        if (only := options.get("only")) is None:
            return build_core(design)
        if only not in PARTS:
            raise PulsegateError(f"--only takes {', '.join(PARTS)} for {design.name}; not {only}")
        return PARTS[only](design)

    def prepare_emulator(self, design: "Design[Config]") -> None:
        from .firmware.core import build_core

        build_core(design, emulation=True)

    def train(
        self, design: "Design[Config]", data: "Sequence[Source]", out: Path, options: TrainOptions
    ) -> Summary:
        from .training.train import train

        if names := [line for line in options.get("line", ()) if isinstance(line, str)]:
            raise PulsegateError(f"--line takes energies in keV for {design.name}, not {names[0]}")
        return train(design, data, out, **options)  # type: ignore[arg-type]

    def sim(
        self, design: "Design[Config]", files: Sequence[Path], options: SimOptions
    ) -> "list[Bench] | Summary":
        from .verification import benches, processor_benches, soak

        if "soak" in options:
            return soak.soak(design, options["soak"], options.get("seed", 0))
        if "full_frames" in options:
            return soak.full_frames(design, options["full_frames"])
        kind = processor_benches if design.config.filters else benches
        return kind.benches(design, files, channel=options.get("channel"))

    def compare(
        self, design: "Design[Config]", data: "Sequence[Source]", out: Path, options: CompareOptions
    ) -> Summary:
        from .commands.comparison import compare

        return compare(design, data, out, **options)

    def run(
        self, design: "Design[Config]", data: "Source", out: Path | None, options: RunOptions
    ) -> Summary:
        from .commands.running import run

        return run(design, data, out, **options)

    def folder_run(self, out: Path, options: RunOptions) -> FolderRun:
        if "events" in options:
            raise PulsegateError("--events writes one channel's list: run each file by itself")
        return FolderRun()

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

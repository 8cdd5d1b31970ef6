"""A user's own model as the commands see it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypedDict

from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import MODEL_SUFFIXES, PICKLED_SUFFIXES
from pulsegate.instruments.protocol import FolderRun, Jobs, Seed, Summary

if TYPE_CHECKING:
    from pulsegate.designs import Design
    from pulsegate.files.inputs import Source
    from pulsegate.firmware.core import Core
    from pulsegate.flows.simulation import Bench

    from .config import Config


class FormatOptions(TypedDict, total=False):
    formats_from: Annotated[
        Path, "sample inputs, which set the formats that the model leaves float"
    ]


class SimOptions(FormatOptions, total=False):
    records: Annotated[int, "records to simulate from each file"]


class RunOptions(FormatOptions, total=False):
    jobs: Jobs


class GenerateOptions(TypedDict, total=False):
    seed: Seed
    records: Annotated[int, "how many records"]


class Custom:
    name = "model"
    long_runs = ()
    channels_share_a_core = False
    options: ClassVar[Mapping[str, type]] = {
        "hls": FormatOptions,
        "sim": SimOptions,
        "compare": FormatOptions,
        "run": RunOptions,
        "acquire": FormatOptions,
        "generate": GenerateOptions,
    }

    @classmethod
    def design_of_model_file(cls, name: str | Path) -> "Design[Config] | None":
        """The design that takes every default, or None if the name is not a model file's."""
        path = Path(name)
        if path.suffix.lower() not in MODEL_SUFFIXES + PICKLED_SUFFIXES:
            return None
        if (
            path.suffix.lower() == ".json"
            and path.is_file()
            and b'"class_name"' not in path.read_bytes()
        ):
            return None  # JSON is YAML too, so this is a config
        from pulsegate.designs import Design

        from .config import Config

        keys = {"instrument": cls.name, "model": Path(name).name}
        return Design(str(name), Config.model_validate(keys))

    def config_class(self) -> "type[Config]":
        from .config import Config

        return Config

    def build_core(self, design: "Design[Config]", options: FormatOptions) -> "Core":
        from .firmware import Firmware

        firmware = Firmware.of(design, **options)
        if firmware.network.float_inputs and not firmware.formats_from:
            raise PulsegateError(
                f"{design.name}: input {firmware.network.float_inputs[0]} has no fixed-point "
                "format. Give --formats-from the data that you gave `compare`, or set the "
                "config's `formats_from` or the input's `Precision`"
            )
        return firmware.core()

    def prepare_emulator(self, design: "Design[Config]") -> None:
        from .firmware import Firmware

        Firmware.of(design)

    def train(
        self, design: "Design[Config]", data: "Sequence[Source]", out: Path, options: Any
    ) -> Summary:
        raise PulsegateError(f"{design.name} is your own model: train it in Keras or PyTorch")

    def sim(
        self, design: "Design[Config]", files: Sequence[Path], options: SimOptions
    ) -> "list[Bench] | Summary":
        from .verification import benches

        return benches(design, files, **options)

    def compare(
        self, design: "Design[Config]", data: "Sequence[Source]", out: Path, options: FormatOptions
    ) -> Summary:
        from .comparison import compare

        return compare(design, data, out, **options)

    def run(
        self, design: "Design[Config]", data: "Source", out: Path | None, options: RunOptions
    ) -> Summary:
        from .running import run

        return run(design, data, out, **options)

    def folder_run(self, out: Path, options: RunOptions) -> FolderRun:
        return FolderRun()

    def acquire(
        self,
        design: "Design[Config]",
        replay: "Source | None",
        out: Path | None,
        link: Mapping[str, Any],
        options: FormatOptions,
    ) -> Summary:
        from .acquisition import acquire

        return acquire(design, replay, out, link, **options)

    def generate(self, design: "Design[Config]", out: Path, options: GenerateOptions) -> Summary:
        from .generation import generate

        generate(design, out, **options)
        return {}

"""A user's own model as the commands see it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, TypedDict

from pulsegate.errors import PulsegateError
from pulsegate.instruments.protocol import Jobs, Seed, Summary

if TYPE_CHECKING:
    from pulsegate.designs import Design
    from pulsegate.files.inputs import Source
    from pulsegate.firmware.core import Core
    from pulsegate.flows.simulation import Bench

    from .config import Config

_MODEL_SUFFIXES = (".keras", ".h5", ".hdf5")


class TrainOptions(TypedDict, total=False):
    pass


class HlsOptions(TypedDict, total=False):
    pass


class SimOptions(TypedDict, total=False):
    records: Annotated[int, "records to simulate from each file"]


class CompareOptions(TypedDict, total=False):
    pass


class RunOptions(TypedDict, total=False):
    jobs: Jobs


class GenerateOptions(TypedDict, total=False):
    seed: Seed
    records: Annotated[int, "how many records"]


class Custom:
    name = "model"
    options: ClassVar[Mapping[str, type]] = {
        "train": TrainOptions,
        "hls": HlsOptions,
        "sim": SimOptions,
        "compare": CompareOptions,
        "run": RunOptions,
        "generate": GenerateOptions,
    }

    @classmethod
    def design_of_model_file(cls, name: str | Path) -> "Design[Config] | None":
        """The design that takes every default, or None if the name is not a model file's."""
        if Path(name).suffix.lower() not in _MODEL_SUFFIXES:
            return None
        from pulsegate.designs import Design

        from .config import Config

        keys = {"instrument": cls.name, "model": Path(name).name}
        return Design(str(name), Config.model_validate(keys))

    def config_class(self) -> "type[Config]":
        from .config import Config

        return Config

    def build_core(self, design: "Design[Config]", options: HlsOptions) -> "Core":
        from .firmware import build_core

        return build_core(design)

    def prepare_emulator(self, design: "Design[Config]") -> None:
        from .firmware import build_core

        build_core(design, emulation=True)

    def train(
        self, design: "Design[Config]", data: "Sequence[Source]", out: Path, options: TrainOptions
    ) -> Summary:
        raise PulsegateError(f"{design.name} is your own model: train it in Keras")

    def sim(
        self, design: "Design[Config]", files: Sequence[Path], options: SimOptions
    ) -> "list[Bench] | Summary":
        from .verification import benches

        return benches(design, files, **options)

    def compare(
        self, design: "Design[Config]", data: "Sequence[Source]", out: Path, options: CompareOptions
    ) -> Summary:
        from .comparison import compare

        return compare(design, data, out, **options)

    def run(
        self, design: "Design[Config]", data: "Source", out: Path | None, options: RunOptions
    ) -> Summary:
        from .running import run

        return run(design, data, out, **options)

    def generate(self, design: "Design[Config]", out: Path, options: GenerateOptions) -> Summary:
        from .generation import generate

        generate(design, out, **options)
        return {}

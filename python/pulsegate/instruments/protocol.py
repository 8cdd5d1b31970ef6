"""What the commands need of an instrument, and the options that several instruments share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    from pulsegate.designs import BaseConfig, Design
    from pulsegate.files.inputs import Source
    from pulsegate.firmware.core import Core
    from pulsegate.flows.simulation import Bench

Summary = dict[str, Any]

Seed = Annotated[int, "seeds every random choice"]
Channel = Annotated[str, "the channel to take from a file that holds several"]
Jobs = Annotated[int, "cores to use (default: all)"]
Lines = Sequence[float | str]  # energies, or the names of lines
Soak = Annotated[int, "instead of the benches, this many clocks of stalls, resets and writes"]


class FolderRun(NamedTuple):
    """What `run` writes for a folder of channels."""

    suffix: str = ".csv"  # of each channel's result
    copies: str | None = None  # the option that names a folder for a second file of each channel
    finish: Callable[[Path, Path], None] | None = None  # gets the data's folder and the results'


class Instrument(Protocol):
    """One kind of design. Each method imports what it needs, so that `--help` starts quickly.

    A method's `options` are those that the user gave of the command's own TypedDict.
    """

    @property
    def name(self) -> str:
        """The value of a config's `instrument` key."""

    @property
    def options(self) -> Mapping[str, type]:
        """For each command that takes any, a TypedDict of `Annotated[type, help]` options."""

    @property
    def long_runs(self) -> Collection[str]:
        """The options of `sim` that ask for a long run in place of the benches."""

    @property
    def channels_share_a_core(self) -> bool:
        """Whether a folder of designs, one for each channel, stands for one core."""

    def config_class(self) -> "type[BaseConfig]": ...

    def build_core(self, design: "Design[Any]", options: Any) -> "Core":
        """The core that `hls` builds."""

    def prepare_emulator(self, design: "Design[Any]") -> None:
        """Convert and cache the design's networks, so that `run` needs no TensorFlow."""

    def train(
        self, design: "Design[Any]", data: "Sequence[Source]", out: Path, options: Any
    ) -> Summary: ...

    def sim(
        self, design: "Design[Any]", files: Sequence[Path], options: Any
    ) -> "list[Bench] | Summary":
        """The benches to run, or the summary of a long run that took their place."""

    def compare(
        self, design: "Design[Any]", data: "Sequence[Source]", out: Path, options: Any
    ) -> Summary: ...

    def run(self, design: "Design[Any]", data: "Source", out: Path | None, options: Any) -> Summary:
        """With no `out`, nothing is written, and the summary's `columns` holds the results."""

    def folder_run(self, out: Path, options: Any) -> FolderRun:
        """For `run` on a folder of channels. Refuses the options that cannot serve one."""

    def acquire(
        self,
        design: "Design[Any]",
        replay: "Source | None",
        out: Path | None,
        link: Mapping[str, Any],
        options: Any,
    ) -> Summary:
        """As `run`, from a board. `link` holds the keywords of `boards.Acquisition`."""

    def generate(self, design: "Design[Any]", out: Path, options: Any) -> Summary: ...


@runtime_checkable
class TrainsTogether(Protocol):
    """An instrument that trains a folder's channels as one model, in three steps."""

    def write_draft(self, design: "Design[Any]", data: Path, draft: Path, options: Any) -> None:
        """Write what the joint training needs of one channel."""

    def train_drafts(self, design: "Design[Any]", drafts: Sequence[Path], options: Any) -> None:
        """Train them all, and rewrite each."""

    def train_from(
        self, design: "Design[Any]", data: Path, draft: Path, out: Path, options: Any
    ) -> Summary:
        """As `train`. Where there is no `draft`, the channel is trained alone."""


@runtime_checkable
class SumsChannels(Protocol):
    """An instrument that ends `run` or `compare` on a folder with a result for the whole array."""

    @property
    def sum_options(self) -> Collection[str]:
        """The options that are for that result, and not for each channel."""

    def sum_channels(
        self, command: str, design: "Design[Any]", results: Sequence[Path], out: Path, options: Any
    ) -> Summary:
        """`results` are those of the channels that did not fail, and `design` is any one's."""


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")

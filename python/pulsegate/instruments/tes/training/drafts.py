"""Training a folder's channels as one model: what each hands in, and what it gets back."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .lessons import Learned, Lesson
from .selection import Choice


@dataclass(frozen=True)
class Draft:
    """It lies in `train`'s own work folder, and only for the length of one run."""

    choice: Choice
    lesson: Lesson
    learned: Learned | None = None
    device: str = ""

    @staticmethod
    def read(file: Path) -> "Draft":
        draft: Draft = pickle.loads(file.read_bytes())
        return draft

    def write(self, file: Path) -> None:
        file.write_bytes(pickle.dumps(self))


def trained(drafts: Sequence[Draft], steps: int, seed: int) -> list[Draft]:
    from pulsegate.network.devices import training_device

    from .variational import train_vaes

    device, each = training_device(), train_vaes([draft.lesson for draft in drafts], steps, seed)
    return [replace(d, learned=own, device=device) for d, own in zip(drafts, each, strict=True)]

"""List mode: a row for each segment that the core has measured."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

# Why an event is not in the spectrum, from the lowest bit up.
REASONS = (
    *("clipped", "reset", "no_headroom", "close_before", "close_after", "long"),
    "over_range",
)


def reason(name: str) -> int:
    return 1 << REASONS.index(name)


@dataclass(frozen=True)
class Events:
    start: np.ndarray  # of its segment, in samples since reset
    time: np.ndarray  # its constant-fraction time, likewise
    channel: np.ndarray  # with its fraction: channel k runs from k to k + 1
    tail_ratio: np.ndarray  # the share of its height that came after the prompt part
    weight: np.ndarray  # the pulses that it stands for; 0 if it was rejected
    reasons: np.ndarray  # a bit for each of REASONS; 0 if it is in the spectrum

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def later(self, samples: int) -> Self:
        return replace(self, start=self.start + samples, time=self.time + samples)

    @classmethod
    def joined(cls, parts: "list[Events]") -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

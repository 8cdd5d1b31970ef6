"""What the benches share: records as beats on `samples`, the awkward ones, and failing."""

from collections.abc import Sequence

import numpy as np

from pulsegate.errors import PulsegateError


def require(holds: object, expectation: str) -> None:
    if not holds:
        raise PulsegateError(f"the RTL failed: expected {expectation}")


def joined(records: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The beats of records of any lengths, and TLAST for each beat."""
    samples = np.concatenate(records)
    last = np.zeros(len(samples), bool)
    last[np.cumsum([len(record) for record in records]) - 1] = True
    return samples, last


def awkward_records(record: np.ndarray) -> dict[str, np.ndarray]:
    """A record that earns each flag, by the flag's name."""
    limits = np.iinfo(record.dtype)
    return {
        "flat": np.full_like(record, record[0]),
        "clipped": np.resize(np.array([limits.min, limits.max], record.dtype), len(record)),
        "short": record[:-1],
        "long": np.r_[record, record[:1]],
    }

"""Choosing one of a file's channels, and listing them where the choice is not clear."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError

ALL_CHANNELS = "all"
_MOST_COLUMN_CHANNELS = 4


def choose_channel(names: Sequence[str], wanted: str | None) -> str:
    """The channel asked for, by name in any case or by its number: `2` finds `CH2`."""
    if wanted is None and len(names) == 1:
        return names[0]
    listing = ", ".join(names[:64]) + (", ..." if len(names) > 64 else "")
    if wanted is None:
        raise PulsegateError(f"it has {len(names)} channels; choose one with --channel: {listing}")
    for key in (str, str.casefold, _number_in):
        found = [name for name in names if key(name) == key(wanted)]
        if len(found) == 1:
            return found[0]
    raise PulsegateError(f"no channel {wanted}; its channels are: {listing}")


def _number_in(name: str) -> str:
    numbers = re.findall(r"\d+", name)
    return numbers[0].lstrip("0") if len(numbers) == 1 else name


def choose_rows(channels: np.ndarray, wanted: str | None) -> tuple[str, np.ndarray]:
    """Of records that each carry a channel number, the chosen channel and its records' numbers."""
    numbers = {str(number): number for number in np.unique(channels)}
    return _rows_of(channels, numbers, wanted)


def choose_board_rows(
    boards: np.ndarray, channels: np.ndarray, wanted: str | None
) -> tuple[str, np.ndarray]:
    """As `choose_rows`. Where there are several boards, a channel is named BOARD:CHANNEL."""
    if (boards == boards[0]).all():
        return choose_rows(channels.astype(int), wanted)
    keys = boards.astype(int) << 16 | channels.astype(int)
    names = {f"{key >> 16}:{key & 0xFFFF}": key for key in np.unique(keys)}
    return _rows_of(keys, names, wanted)


def _rows_of(keys: np.ndarray, names: dict[str, Any], wanted: str | None) -> tuple[str, np.ndarray]:
    if wanted == ALL_CHANNELS:
        return wanted, np.arange(len(keys))
    try:
        name = choose_channel(list(names), wanted)
    except PulsegateError as error:
        raise PulsegateError(
            f"{error} (or `{ALL_CHANNELS}`, for all {len(keys)} records)"
        ) from None
    return name, np.flatnonzero(keys == names[name])


def choose_from_array(array: np.ndarray, wanted: str | None) -> tuple[np.ndarray, str | None]:
    """A stream, records x samples, or one channel of records x channels x samples.

    `all` leaves frames x channels as they are, however few the channels.
    """
    if wanted == ALL_CHANNELS and array.ndim < 3:
        return array, None
    if (axis := channel_axis(array.shape)) is None:
        return array, choose_channel(["0"], wanted) if wanted else None
    name = choose_channel([str(number) for number in range(array.shape[axis])], wanted)
    return np.moveaxis(array, axis, 0)[int(name)], name


def channel_axis(shape: tuple[int, ...]) -> int | None:
    if len(shape) > 1 and shape[-1] <= _MOST_COLUMN_CHANNELS < shape[-2]:
        return len(shape) - 1  # too short for records
    return 1 if len(shape) == 3 else None

"""Lists of numbers between spaces, as SPE and N42 hold them."""

import re

import numpy as np

from pulsegate.errors import PulsegateError

_NOT_A_NUMBER = re.compile(rb"(?<!\S)(?![-+]?(?:\d++\.?\d*+|\.\d+)(?:[eE][-+]?\d+)?(?!\S))\S+")


def number_list(values: np.ndarray, digits: int = 12) -> str:
    return " ".join([f"%.{digits}g"] * len(values)) % tuple(values.tolist())


def require_numbers(text: bytes, item: str) -> None:
    if bad := _NOT_A_NUMBER.search(text):
        place, shown = len(text[: bad.start()].split()), bad[0][:40].decode("latin-1")
        raise PulsegateError(f"{item} {place} is `{shown}`, not a number")

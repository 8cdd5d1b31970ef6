"""Spectra as text: energies, which are centres unless headed as edges, and counts."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import log_notes
from pulsegate.files.tables import Table, read_table
from pulsegate.files.units import size_in, unit_of

from .spectrum import UNCALIBRATED, Spectrum

_ENERGY = r"energ|(?<![a-z])[km]?ev(?:ee)?(?![a-z])"
_COUNTS = r"count|cnts|cps|intensit|^data$|^n$"
_CHANNEL = r"^ch|bin|kanal|index"
_WORD = "(?<![a-z])(?:{})(?![a-z])".format
_LOW, _HIGH = "e?(?:low(?:er)?|lo|min)|left|start|from", "e?(?:high|hi|max)|upper|right|end|stop|to"
_NOT_A_UNIT = (
    rf"energ\w*|e|in|of|{_LOW}|{_HIGH}|edges?|bound\w*|bin|cent(?:re|er)s?|mid\w*|mean"
    "|cal(?:ibrated)?|photon|gamma|ray|deposited"
)


def _find(table: Table, pattern: str, among: Iterable[int] | None = None) -> list[int]:
    columns = range(len(table.names)) if among is None else among
    return [i for i in columns if re.search(pattern, table.heading(i), re.IGNORECASE)]


def read_columns(path: Path) -> Spectrum:
    table = read_table(path)
    log_notes(path, table.notes)
    axes, counts_column = _choose_columns(table)
    calibrated = axes != _find(table, "^channel$")
    upper = _find(table, _WORD(_HIGH), axes)
    lower = _find(table, _WORD(_LOW), axes) or (
        [] if upper else _find(table, _WORD("edges?"), axes)
    )
    first = [*lower, *upper, *axes][0]
    table.refuse_lost_rows(first)
    energies = table.values[:, first] * (_kev_per_unit(table, first) if calibrated else 1)
    points, rows, channel = np.unique(energies, return_index=True, return_inverse=True)
    if len(points) < 2:
        raise PulsegateError("a spectrum needs at least two energies")
    if len(points) < len(energies) and not _find(table, "^frame$"):
        repeated = points[np.bincount(channel).argmax()]
        raise PulsegateError(f"more than one row has the energy {repeated:g} keV")
    edges = np.r_[2 * points[0] - points[1], points, 2 * points[-1] - points[-2]]
    if lower and upper:
        edges = _joined(points, table.values[rows, upper[0]] * _kev_per_unit(table, upper[0]))
    else:
        edges = edges[1:] if lower else edges[:-1] if upper else (edges[:-1] + edges[1:]) / 2
    return Spectrum(
        np.bincount(channel, table.values[:, counts_column]),
        edges if calibrated else None,
        name=path.stem,
        variance=_variance(table, channel),
    )


def _variance(table: Table, channel: np.ndarray) -> np.ndarray | None:
    """Of the sum of the frames, over which the systematic part of each sigma adds linearly."""
    if not (found := _find(table, "^sigma$")):
        return None
    sigma, common = table.values[:, found[0]], table.values[:, _find(table, "^systematic$")].sum(1)
    return np.asarray(
        np.bincount(channel, sigma**2 - common**2) + np.bincount(channel, common) ** 2
    )


def _kev_per_unit(table: Table, column: int) -> float:
    unit = table.units[column].strip("()[]- ") or unit_of(table.names[column], _NOT_A_UNIT, "keV")
    if size := size_in(unit or "keV", "keV"):
        return size
    raise PulsegateError(f"{UNCALIBRATED}: `{unit[:40]}` is not a unit of energy, such as keV")


def _joined(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    for i in np.flatnonzero(np.abs(upper[:-1] - lower[1:]) > np.diff(lower) / 20)[:1]:
        raise PulsegateError(
            f"a bin ends at {upper[i]:g} keV, and the next begins at {lower[i + 1]:g}"
        )
    return np.r_[lower, upper[-1]]


def _choose_columns(table: Table) -> tuple[list[int], int]:
    """Those of energies, or of channel numbers; and that of counts."""
    width = table.values.shape[1]
    energy = _find(table, _ENERGY) or _find(table, "^channel$")
    if not energy:
        first = table.values[:, 0]
        channel_numbers = first[0] in (0, 1) and (np.diff(first) == 1).all()
        if width == 1 or (width == 2 and (channel_numbers or 0 in _find(table, _CHANNEL))):
            raise PulsegateError(f"{UNCALIBRATED}: it needs the columns energy_kev,counts")
        if width > 2 or 0 in _find(table, _COUNTS + "|time"):
            raise PulsegateError("no column of energies: head the columns energy_kev,counts")
        return [0], 1
    counts = _find(table, r"^counts?$") or [i for i in _find(table, _COUNTS) if i != energy[0]]
    counts = counts or [i for i in range(width) if i not in energy + _find(table, _CHANNEL)]
    if not counts:
        raise PulsegateError("it has a column of energies, but none of counts")
    if len(counts) > 1:
        raise PulsegateError("no single column of counts: head the right one `counts`")
    return energy, counts[0]

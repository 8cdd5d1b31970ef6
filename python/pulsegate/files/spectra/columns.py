"""Spectra as text: a column of energies, the channels' centres, and one of counts."""

import re

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.tables import Table

from .spectrum import UNCALIBRATED, Spectrum

_ENERGY = r"energ|(?<![a-z])[km]?ev(?![a-z])"
_COUNTS = r"count|cnts|cps|intensit|^data$|^n$"
_CHANNEL = r"^ch|bin|kanal|index"


def _find(table: Table, pattern: str, skip: int | None = None) -> list[int]:
    columns = (i for i in range(len(table.names)) if i != skip)
    return [i for i in columns if re.search(pattern, table.heading(i), re.IGNORECASE)]


def from_table(table: Table, name: str) -> Spectrum:
    energy_column, counts_column = _choose_columns(table)
    calibrated = energy_column not in _find(table, "^channel$")
    table.refuse_lost_rows(energy_column)
    heading = table.heading(energy_column).lower()
    kev_per_unit = 1e3 if "mev" in heading else 1e-3 if re.search(r"(?<![a-z])ev\b", heading) else 1
    energies, counts = table.values[:, energy_column] * kev_per_unit, table.values[:, counts_column]
    centres, channel = np.unique(energies, return_inverse=True)
    if len(centres) < 2:
        raise PulsegateError("a spectrum needs at least two energies")
    if len(centres) < len(energies) and not _find(table, "^frame$"):
        repeated = centres[np.bincount(channel).argmax()]
        raise PulsegateError(f"more than one row has the energy {repeated:g} keV")
    middles = (centres[:-1] + centres[1:]) / 2
    edges = np.concatenate(
        [[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]]
    )
    sigmas = [table.values[:, i] for i in _find(table, "^sigma$")]
    return Spectrum(
        np.bincount(channel, counts),
        edges if calibrated else None,
        name=name,
        variance=np.bincount(channel, sigmas[0] ** 2) if sigmas else None,
    )


def _choose_columns(table: Table) -> tuple[int, int]:
    width = table.values.shape[1]
    energy = _find(table, _ENERGY) or _find(table, "^channel$")
    if not energy:
        first = table.values[:, 0]
        channel_numbers = first[0] in (0, 1) and (np.diff(first) == 1).all()
        if width == 1 or (width == 2 and (channel_numbers or 0 in _find(table, _CHANNEL))):
            raise PulsegateError(f"{UNCALIBRATED}: it needs the columns energy_kev,counts")
        if width > 2 or 0 in _find(table, _COUNTS + "|time"):
            raise PulsegateError("no column of energies: head the columns energy_kev,counts")
        return 0, 1
    counts = _find(table, r"^counts?$") or _find(table, _COUNTS, skip=energy[0])
    counts = counts or [i for i in range(width) if i not in energy + _find(table, _CHANNEL)]
    if not counts:
        raise PulsegateError("it has a column of energies, but none of counts")
    if len(counts) > 1:
        raise PulsegateError("no single column of counts: head the right one `counts`")
    return energy[0], counts[0]

"""Waveforms as text: which layout a table has, and whether it is a waveform at all."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import replace
from pathlib import Path

from pulsegate.errors import PulsegateError
from pulsegate.files.spectra import SPECTRUM_SUFFIXES
from pulsegate.files.tables import Table, read_table

from .recording import Recording
from .text_columns import read_columns
from .text_headings import stated_period_s
from .text_rows import read_compass, read_rows, sample_columns

SUFFIXES = (".csv", ".tsv", ".txt")


class HoldsASpectrumError(PulsegateError):
    """`info` reads such a file as a spectrum; the other commands pass the message on."""

    def __str__(self) -> str:
        return "it holds a spectrum, not a waveform"


def recognises(path: Path, head: bytes) -> bool:
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        head = head.replace(b"\0", b"")
    unprintable = len(re.findall(rb"[^\s!-~]", head)) / len(head)
    return path.suffix.lower() in SUFFIXES or (unprintable < 0.1 and len(head.split()) > 1)


def read(path: Path, channel: str | None) -> Recording:
    if path.suffix.lower() in SPECTRUM_SUFFIXES:  # some are text, whose counts look like samples
        raise HoldsASpectrumError
    table = read_table(path)
    if table.named("timetag$"):
        return read_compass(path, table, channel)
    if _holds_a_spectrum(table):
        raise HoldsASpectrumError
    columns, period_s = sample_columns(table), stated_period_s(table)
    if not columns:
        return read_columns(path, table, channel, period_s)
    recording = replace(read_rows(path, table, columns, channel), sample_period_s=period_s)
    if len(table.values) == 1 and not any(table.names):
        return replace(recording, samples=recording.samples[0], channel=None)
    return recording


def _holds_a_spectrum(table: Table) -> bool:
    if len(table.names) <= 2 and 0 in table.named(r"energ|[km]ev\b"):
        return True
    return bool(table.named(r".*energ|.*[km]ev\b|channel$|bin$") and table.named("counts?$|cnts$"))

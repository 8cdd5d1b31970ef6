"""CAEN WaveDump's ASCII files: for each record, lines of `Key: value` and then a sample a line."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.spooling import spool
from pulsegate.files.text import open_text, text_blocks

from .channels import choose_channel, choose_rows
from .reading import check_length, cut_off_note, ends_mid_number, narrowed, take_rows
from .recording import Recording

SUFFIXES = (".txt",)


def recognises(path: Path, head: bytes) -> bool:
    text = head.replace(b"\0", b"")  # of UTF-16
    return re.search(rb"record length: *\d+\s+boardid:", text, re.IGNORECASE) is not None


def read(path: Path, channel: str | None) -> Recording:
    channels: list[str] = []
    notes: list[str] = []
    samples = spool(_records(path, channels, notes))
    if not all(map(str.isdigit, channels)):
        # The x742's trigger input has a file of its own, and WaveDump names only its first record.
        name, rows = choose_channel([max(channels)], channel), np.arange(len(channels))
    else:
        name, rows = choose_rows(np.array(channels, int), channel)
    samples = narrowed(take_rows(samples, rows))
    return Recording(path, "WaveDump ASCII", samples, channel=name, notes=tuple(notes))


def _events(path: Path) -> Iterator[str]:
    """The text from each `Record Length:` to the next, in lower case."""
    parts: list[str] | None = None
    with open_text(path) as file:
        for block in text_blocks(file):
            first, *others = block.lower().split("record length:")
            if parts is not None:
                parts.append(first)
            for other in others:
                if parts is not None:
                    yield "".join(parts)
                parts = [other]
    yield "".join(parts or [])


def _records(path: Path, channels: list[str], notes: list[str]) -> Iterator[np.ndarray]:
    length, short = None, None
    for number, event in enumerate(_events(path)):
        if short:
            raise PulsegateError(short)
        stated, _, rest = event.partition("\n")
        keys = rest[: rest.find("\n", rest.rfind(":")) + 1] if ":" in rest else ""
        channel = re.search(r"channel: *(\d{1,4}|tr_\d_\d)\s", keys)
        words = rest[len(keys) :].replace(",", ".").split()
        if length is None:
            length = check_length(int(stated) if re.fullmatch(r" *\d{1,18}\s*", stated) else 0)
        if len(words) < length or not channel:
            short = f"record {number} has {len(words)} samples, where {length} are stated"
            continue
        if "record length:".startswith(" ".join(words[length:])):  # the next header, cut off
            words = words[:length]
        if len(words) > length:
            raise PulsegateError(
                f"record {number} has {len(words)} samples; the first has {length}"
            )
        try:
            record = np.array(words, float)
        except ValueError as error:
            raise PulsegateError(f"record {number}: {error}") from error
        if event[-1].isdigit() and ends_mid_number(record):
            short = f"record {number} ends inside a number"
            continue
        yield record[None]
        channels.append(channel[1].upper())
    if not channels:
        raise PulsegateError(f"no whole records: {short}")
    if short:
        notes.append(cut_off_note(len(channels)))

"""The keys that a format-1 folder was trained with, though its user may have edited them since.

Such a folder has one copy of its config, and a checksum of that file as `train` wrote it. If one
value has been changed, trying the likely values against the checksum finds the old one.
"""

import re
import zlib

import yaml

from pulsegate.files.keys import Keys

_VALUE = re.compile(rb"(\w+): (\S+)$|- (\d+)$", re.MULTILINE)


def keys_as_trained(keys: Keys, marks: list[str], defaults: Keys) -> Keys | None:
    """None if they were edited in a way that cannot be told. `marks`: the file's checksums."""
    text, usual = (yaml.safe_dump(k, sort_keys=False).encode() for k in (keys, defaults))
    if not marks or _mark(text) in marks:
        return keys
    words = {found[2] or found[3] for found in _VALUE.finditer(text + usual)}
    whole = [b"%d" % n for n in range(4097)]
    fractions = [b"%r" % (n / 10_000) for n in range(10_000)]
    for found in _VALUE.finditer(text):
        start, end = found.span(found.lastindex or 0)
        before, value, after = text[:start], text[start:end], text[end:]
        likely = whole if value.isdigit() else fractions if value.startswith(b"0.") else []
        for old in [*words, *likely]:
            size = f"{len(before) + len(old) + len(after)}:"
            if marks[0].startswith(size) and _mark(before + old + after) == marks[0]:
                return yaml.safe_load(before + old + after)
    return None


def _mark(text: bytes) -> str:
    return f"{len(text)}:{zlib.crc32(text):08x}"

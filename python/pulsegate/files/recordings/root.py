"""ROOT trees with a waveform in each entry, as CAEN's CoMPASS writes them. uproot reads them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.spooling import spool

from .channels import ALL_CHANNELS, choose_board_rows, choose_channel
from .reading import check_length, extra_library
from .recording import Recording, row_slices

SUFFIXES = (".root",)
_NUMBER = r"(?:u?int\d+_t|float|double)"
_WAVEFORM = re.compile(rf"TArray[CSILFD]|std::vector<{_NUMBER}>|{_NUMBER}\[\d*\]")
_COMPASS_TREES = ("Data", "Data_R", "Data_F")  # whose Timestamp is in picoseconds


def recognises(path: Path, head: bytes) -> bool:
    return head.startswith(b"root\0")


def read(path: Path, channel: str | None) -> Recording:
    uproot = extra_library("uproot", "root", "it is a ROOT file")
    try:
        with path.open("rb") as raw, uproot.open(raw, array_cache=None) as file:
            return _read(path, file, channel)
    except PulsegateError:
        raise
    except Exception as error:  # uproot and its decompressors raise many kinds
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise PulsegateError(f"the ROOT file is damaged, or was not closed: {cause}") from error


def _read(path: Path, file: Any, wanted: str | None) -> Recording:
    branches = {
        f"{tree}/{name}": branch
        for tree in dict.fromkeys(file.keys(filter_classname="TTree", cycle=False))
        for name, branch in file[tree].items()
        if _WAVEFORM.fullmatch(branch.typename) and branch.num_entries
    }
    if not branches:
        raise PulsegateError(
            "no TTree in it has entries with waveforms: was it saved without them?"
        )
    # `BRANCH:N` picks a branch and a channel within it; with one branch, either part will do.
    name, _, part = (wanted or "").partition(":")
    if len(branches) == 1 and (name.isdigit() or name == ALL_CHANNELS):
        name, part = "", wanted or ""
    endings = [known for known in branches if known.casefold().endswith(f"/{name}".casefold())]
    name = choose_channel(list(branches), endings[0] if len(endings) == 1 else name or None)
    branch = branches[name]
    channels, boards = (_column(branch.tree, key) for key in ("channel", "board"))
    rows = np.arange(branch.num_entries)
    if channels is not None:
        boards = np.zeros_like(channels) if boards is None else boards
        within, rows = choose_board_rows(boards, channels, part or None)
        name += f":{within}"
    elif part not in ("", ALL_CHANNELS):
        raise PulsegateError(f"no channel {part} in {name}, whose tree has no Channel branch")
    times_ps = _column(branch.tree, "timestamp") if branch.tree.name in _COMPASS_TREES else None
    return Recording(
        path,
        "ROOT",
        spool(_waveforms(branch, rows)),
        channel=name,
        read_timestamps_s=None if times_ps is None else (times_ps[rows] / 1e12).__getitem__,
    )


def _column(tree: Any, name: str) -> np.ndarray | None:
    for key, branch in tree.items():
        if key.casefold() == name and re.fullmatch(_NUMBER, branch.typename):
            return branch.array(library="np")
    return None


def _waveforms(branch: Any, rows: np.ndarray) -> Iterator[np.ndarray]:
    def entries(start: int, stop: int) -> np.ndarray:
        return branch.array(entry_start=start, entry_stop=stop, library="np")

    if not (length := len(entries(rows[0], rows[0] + 1)[0])):
        raise PulsegateError(f"entry {rows[0]} was saved without its waveform")
    for part in row_slices(branch.num_entries, check_length(length)):
        chosen = rows[slice(*np.searchsorted(rows, [part.start, part.stop]))]
        if not len(chosen):
            continue
        waveforms = [*map(np.asarray, entries(part.start, part.stop)[chosen - part.start])]
        for entry, waveform in zip(chosen, waveforms, strict=True):
            if len(waveform) != length:
                raise PulsegateError(
                    f"entry {entry} has {len(waveform)} samples, and those before it {length}: "
                    "the file mixes record lengths"
                )
        yield np.array(waveforms, waveforms[0].dtype.newbyteorder("="))

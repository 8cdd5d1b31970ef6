"""`run`: a user's own model as firmware, with a CSV row of outputs for each item."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.results import Columns, result_table
from pulsegate.firmware.core import Stream
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.packets import decode
from pulsegate.network import Network
from pulsegate.parallel import in_order

from .config import Config
from .firmware import Firmware
from .inputs import as_codes, clipped_count, read_values

_CHUNK_VALUES = 1 << 18
_TAPPED_VALUES = 1 << 21
_log = logging.getLogger(__name__)


def run(
    design: Design[Config],
    file: Source,
    out: Path | None,
    *,
    jobs: int | None = None,
    formats_from: Path | None = None,
) -> dict[str, object]:
    check_name(out)
    with result_table(out, [file]) as table:
        firmware = Firmware.of(design, formats_from, [file])
        network = firmware.network
        values = read_values(network, file)
        emulator = Emulator(firmware.core(emulation=True))
        inputs, outputs = emulator.core.inputs, emulator.core.outputs
        watched = network.rounded_by_us
        step = min(chunk_items(network), _TAPPED_VALUES // sum((t.size for t in watched), 1) + 1)

        taps = [tensor.name for tensor in watched]
        # An endless stream's chunks follow on from each other.
        stream, jobs = (emulator.start(taps), 1) if network.channels else (None, jobs)

        def rows(start: int) -> tuple[Columns, int, int]:
            chunk = [array[start : start + step] for array in values]
            codes = dict(zip((p.name for p in inputs), as_codes(network, chunk), strict=True))
            streams = (stream or emulator.start(taps)).feed(codes).streams
            saturated = sum(int(t.saturated(streams[t.name]).sum()) for t in watched)
            return result_columns(outputs, streams, start), clipped_count(network, chunk), saturated

        clipped = saturated = 0
        for columns, *counts in in_order(rows, range(0, len(values[0]), step), jobs):
            table.add(columns)
            clipped, saturated = clipped + counts[0], saturated + counts[1]
    if saturated:
        _log.warning("%s values saturated in the layers: `compare` shows where", f"{saturated:,}")
    return {
        "records": len(values[0]),
        "clipped_inputs": clipped,
        "saturated_values": saturated,
        **firmware.summary,
        **table.summary,
    }


def check_name(out: Path | None) -> None:
    if out is not None and out.suffix.lower() in (".npy", ".npz", ".h5"):
        raise PulsegateError(f"{out}: outputs are written as CSV, so name the file .csv")


def chunk_items(network: Network) -> int:
    return max(1, _CHUNK_VALUES // max(t.size for t in network.inputs + network.outputs))


def result_columns(ports: Sequence[Stream], beats: Mapping[str, np.ndarray], first: int) -> Columns:
    """From the same number of packets on each port; `first` numbers the first."""
    names = [f"{port.name}_{index}" for port in ports for index in range(port.item_beats)]
    results = np.column_stack(
        [decode(p, beats[p.name])["values"] * p.fields[0].scale for p in ports]
    )
    numbers = np.arange(first, first + len(results))
    return {"record": numbers, **dict(zip(names, results.T, strict=True))}

"""`acquire`: a user's own model on a board, with the rows that `run` gives."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.boards import Acquisition
from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.results import result_table

from .config import Config
from .firmware import Firmware
from .inputs import as_codes, clipped_count, read_values
from .running import check_name, chunk_items, result_columns


def acquire(
    design: Design[Config],
    replay: Source | None,
    out: Path | None,
    link: Mapping[str, Any],
    *,
    formats_from: Path | None = None,
) -> dict[str, object]:
    if replay is None:
        raise PulsegateError(f"{design.name} takes values and not ADC codes: use --replay")
    check_name(out)
    firmware = Firmware.of(design, formats_from)  # as for `hls`, and so not from these data
    core, network = firmware.core(), firmware.network
    if any(port.lanes > 1 for port in core.inputs + core.outputs):
        raise PulsegateError("a board's link carries a value a beat: give the design io_stream")
    values, step, ports = read_values(network, replay), chunk_items(network), core.outputs
    clipped = records = 0

    def chunks() -> Iterator[dict[str, np.ndarray]]:
        nonlocal clipped
        for start in range(0, len(values[0]), step):
            chunk = [array[start : start + step] for array in values]
            clipped += clipped_count(network, chunk)
            yield dict(zip((p.name for p in core.inputs), as_codes(network, chunk), strict=True))

    with Acquisition(core, **link) as board, board.saving(), result_table(out, [replay]) as table:
        held = {port.name: np.empty((0, port.packet_beats), np.int64) for port in ports}
        for packets in board.replay(chunks(), values[0].size):
            # One port's packets may be ahead of another's.
            held = {n: np.r_[old, packets[n].reshape(-1, old.shape[1])] for n, old in held.items()}
            whole = min(map(len, held.values()))
            table.add(result_columns(ports, {n: rows[:whole] for n, rows in held.items()}, records))
            held, records = {n: rows[whole:] for n, rows in held.items()}, records + whole
    counts = {"records": records, "clipped_inputs": clipped}
    return {**counts, **firmware.summary, **board.summary, **table.summary}

"""`run`: a user's own model as firmware, with a CSV row of outputs for each item."""

from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.results import Columns, result_table
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.packets import decode
from pulsegate.parallel import in_order

from .config import Config
from .firmware import Firmware
from .inputs import as_codes, clipped_count, read_values

_CHUNK_VALUES = 1 << 18


def run(
    design: Design[Config],
    file: Source,
    out: Path | None,
    *,
    jobs: int | None = None,
    formats_from: Path | None = None,
) -> dict[str, object]:
    if out is not None and out.suffix.lower() in (".npy", ".npz", ".h5"):
        raise PulsegateError(f"{out}: outputs are written as CSV, so name the file .csv")
    with result_table(out, [file]) as table:
        firmware = Firmware.of(design, formats_from, [file])
        network = firmware.network
        values = read_values(network, file)
        emulator = Emulator(firmware.core(emulation=True))
        inputs, outputs = emulator.core.inputs, emulator.core.outputs
        step = max(1, _CHUNK_VALUES // max(t.size for t in network.inputs + network.outputs))

        def rows(start: int) -> tuple[Columns, int]:
            chunk = [array[start : start + step] for array in values]
            codes = as_codes(network, chunk)
            streams = emulator.run({p.name: c for p, c in zip(inputs, codes, strict=True)}).streams
            results = np.column_stack(
                [decode(p, streams[p.name])["values"] * p.fields[0].scale for p in outputs]
            )
            columns = dict(zip(names, results.T, strict=True))
            numbers = np.arange(start, start + len(results))
            return {"record": numbers, **columns}, clipped_count(network, chunk)

        names = [f"{port.name}_{index}" for port in outputs for index in range(port.item_beats)]
        clipped = 0
        for columns, count in in_order(rows, range(0, len(values[0]), step), jobs):
            table.add(columns)
            clipped += count
    return {
        "records": len(values[0]),
        "clipped_inputs": clipped,
        **firmware.summary,
        **table.summary,
    }

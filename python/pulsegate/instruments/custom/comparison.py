"""`compare`: a user's own model as firmware, against the model itself and its float self."""

from collections.abc import Sequence
from pathlib import Path

from pulsegate.designs import Design
from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_folder
from pulsegate.files.reports import REPORT_FILES, Page, layer_table
from pulsegate.network.checking import MismatchError
from pulsegate.network.diagnosis import (
    MOST_RELATIVE_ERROR,
    agreement,
    check_layers,
    emulate_layers,
    layer_errors,
)

from .config import Config
from .firmware import Firmware
from .inputs import as_codes, clipped_count, first_values

_MOST_VALUES = 1 << 24  # of all layers together, which are held in memory at once
_RANDOM_ITEMS = 100
_RECURRENT_ITEMS = 4096  # of an endless stream, which Keras takes a step at a time


def compare(
    design: Design[Config], files: Sequence[Source], out: Path, *, formats_from: Path | None = None
) -> dict[str, object]:
    with atomic_folder(out, "compare", writes=REPORT_FILES, inputs=files) as folder:
        firmware = Firmware.of(design, formats_from, files)
        network, graph = firmware.network, firmware.model.layer_graph()
        item_values = sum(stage.output.size for stage in network.stages)
        room = max(1, _MOST_VALUES // item_values // max(len(files), 1))
        if network.channels and any(stage.kernel == "carry" for stage in network.stages):
            room = min(room, _RECURRENT_ITEMS)
        values = first_values(network, files, room if files else min(room, _RANDOM_ITEMS))
        codes = as_codes(network, values)
        streams = emulate_layers(network, codes)

        found = agreement(firmware.model, network, streams, values)
        passed, verdict = found.is_close, str(found)
        if not passed:
            verdict += f" That is over the {MOST_RELATIVE_ERROR:.0%} that passes."
        try:
            _, added = check_layers(network, graph, streams, codes)
        except MismatchError as error:
            passed, verdict, added = False, f"{str(error)[0].upper()}{str(error)[1:]}.", {}
        layers = layer_errors(network, streams, graph.unquantized().evaluate(values))
        formats = {n: t.format for n, t in zip(network.input_layers, network.inputs, strict=True)}
        clipped = clipped_count(network, values)

        page = Page(f"{firmware.model.path.name} as firmware", passed=passed, verdict=verdict)
        page.facts(
            {
                "Data": ", ".join(file.name for file in files) or "random inputs",
                "Items compared": len(codes[0]),
                "Most items from a file": room,
                "Input formats": [f"{name}: {format}" for name, format in formats.items()],
                "Input values clipped": clipped,
            }
        )
        if firmware.formats_from:
            page.text(
                f"Formats were chosen from {firmware.summary['formats_from']}. To build this "
                "firmware, give `hls` the same data with --formats-from."
            )
        if added:
            page.section(
                "What conversion costs",
                "The layers that are not exact, each against the model on the same input.",
            )
            page.table([{"Layer": name, "Greatest error": error} for name, error in added.items()])
        page.section(
            "What quantization costs",
            "Each layer against the same model with every quantizer taken out.",
        )
        layer_table(page, layers)
        summary = {
            "records": len(codes[0]),
            **firmware.summary,
            "input_formats": formats,
            "clipped_inputs": clipped,
            "passed": passed,
            "bit_for_bit": not found.differing,
            "differing_outputs": found.differing,
            "rms_error": found.rms_error,
            "max_error": found.max_error,
            "verdict": verdict,
            "added_errors": added,
            "layers": layers,
        }
        page.write(folder, summary)
    return summary

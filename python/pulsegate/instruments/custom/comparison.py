"""`compare`: a user's own model as firmware, against QKeras and against its float self."""

from collections.abc import Sequence
from pathlib import Path

from pulsegate.designs import Design
from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_folder
from pulsegate.files.reports import REPORT_FILES, Page, layer_table
from pulsegate.network import load_network
from pulsegate.network.diagnosis import (
    QKerasMismatchError,
    check_layers,
    emulate_layers,
    layer_errors,
)

from .config import Config, model_file
from .inputs import as_codes, clipped_count, first_values

_MOST_VALUES = 1 << 24  # of all layers together, which are held in memory at once
_RANDOM_ITEMS = 100


def compare(design: Design[Config], files: Sequence[Source], out: Path) -> dict[str, object]:
    with atomic_folder(out, "compare", writes=REPORT_FILES, inputs=files) as folder:
        file = model_file(design)
        network = load_network(file)
        item_values = sum(stage.output.size for stage in network.stages)
        room = max(1, _MOST_VALUES // item_values // max(len(files), 1))
        values = first_values(network, files, room if files else min(room, _RANDOM_ITEMS))
        codes = as_codes(network, values)

        from pulsegate.network.keras_models import evaluate_layers, load_model  # slow, so last

        model, streams = load_model(file), emulate_layers(network, codes)
        try:
            exact = evaluate_layers(model, network.input_values(codes))
            compared, passed = check_layers(network, streams, exact), True
            verdict = f"The firmware equals QKeras bit for bit, in all {compared:,} layer values."
        except QKerasMismatchError as error:
            passed, verdict = False, f"{str(error)[0].upper()}{str(error)[1:]}."
        layers = layer_errors(network, streams, evaluate_layers(model, values, quantized=False))
        clipped = clipped_count(network, values)

        page = Page(f"{file.name}: firmware against QKeras", passed=passed, verdict=verdict)
        page.facts(
            {
                "Data": ", ".join(file.name for file in files) or "random inputs",
                "Items compared": len(codes[0]),
                "Most items from a file": room,
                "Input values clipped": clipped,
            }
        )
        page.section(
            "What quantization costs",
            "Each layer against the same model with its quantizers taken out.",
        )
        layer_table(page, layers)
        summary = {
            "records": len(codes[0]),
            "clipped_inputs": clipped,
            "passed": passed,
            "verdict": verdict,
            "layers": layers,
        }
        page.write(folder, summary)
    return summary

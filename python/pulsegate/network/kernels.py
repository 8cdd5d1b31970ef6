"""A stage as its kernel of hls/layers, with the constants and tables that it takes."""

import math

import numpy as np

from pulsegate.firmware.configs import Member
from pulsegate.firmware.core import Core, Kernel, Stream, Word
from pulsegate.firmware.loading import WeightLoader

from .graph import Stage, word_of
from .lanes import stage_clocks
from .plan import Fold, multipliers
from .weight_words import weight_rows, weights_in_a_word

_HEADERS = dict.fromkeys(
    ["add", "subtract", "multiply", "maximum", "minimum", "concatenate"], "merge"
)


def stage_members(stage: Stage) -> dict[str, Member]:
    """Its config, but for its weights."""
    names = ["in_t"] if len(stage.inputs) == 1 else ["a_t", "b_t"]
    words = {name: tensor.word for name, tensor in zip(names, stage.inputs, strict=True)}
    tables = {} if "weight" in stage.tables else stage.tables
    return {**words, "out_t": stage.output.word, **stage.types, **stage.constants, **tables}


def waiting_beats(stage: Stage, fold: Fold, clocks: float) -> int:
    """What arrives while a stage is not reading. A gather in front of it would wait instead."""
    busy = stage_clocks(stage, fold.lanes, fold.widths[0], fold.out_width) / max(clocks, 1)
    if stage.kernel == "matvec":  # it reads only in its first pass
        terms, outputs = stage.tables["weight"].shape
        return math.ceil(terms / fold.widths[0] * min(1, 2 * busy)) if fold.lanes < outputs else 0
    if stage.kernel == "gather" and busy > 1 / 2:  # between items, its ring holds their padding
        keys = stage.constants
        return min(keys["ABOVE"] + keys["BELOW"], keys["ROWS"]) * keys["ROW"]
    return 0


def stage_kernel(
    core: Core,
    stage: Stage,
    fold: Fold,
    inputs: list[Stream],
    output: Stream,
    loader: WeightLoader | None,
) -> Kernel:
    members, tables, config = stage_members(stage), stage.tables, f"{output.name}_config"
    arguments, memory_bits = config, stage.constants.get("DEPTH", 0) * output.word.bits
    if "weight" in tables:
        weights, each = weight_rows(stage), fold.widths[0]
        rows, width = len(weights) // each, weights.shape[1] * each
        members |= {"ROWS": rows, "WIDTH": width, "LANES": fold.lanes * each}
        tables = _folded(weights, tables["bias"], fold)
    if stage.kernel == "matvec":
        members |= {"in_beat_t": inputs[0].word, "out_beat_t": output.word}
    if stage.kernel == "carry":
        beats = [t.shape[-1] // width for t, width in zip(stage.inputs, fold.widths, strict=True)]
        members |= {"a_t": inputs[0].word, "b_t": output.word}
        members |= {"PACE_BEATS": beats[0], "BEATS": beats[1]}
    if (ram := stage.loadable) and loader:
        outputs, each, tables = stage.constants["OUTPUTS"], weights_in_a_word(stage), {}
        members |= {"weight_t": ram.weight, "bias_t": ram.bias or Word(1), "PER_WORD": each}
        members |= {"BIASES": outputs * bool(ram.bias), "BANKS": loader.banks}
        members["VECTORS"] = stage.output.size // outputs
        words = rows * -(-width // each) + outputs * bool(ram.bias)
        inputs = [*inputs, *loader.holder(output.name, words)]
        arguments += f", pg::weight_ram<{config}> "
        memory_bits += loader.banks * words * each * ram.weight.bits
    core.config(config, **{**members, **tables})
    return Kernel(
        f"{output.name}_{stage.kernel}",
        f"pg::{stage.kernel}<{arguments}>",
        f"layers/{_HEADERS.get(stage.kernel, stage.kernel)}.hpp",
        inputs,
        [output],
        multipliers=multipliers(stage, fold),
        memory_bits=memory_bits + sum(t.size * word_of(t).bits for t in tables.values()),
    )


def _folded(weight: np.ndarray, bias: np.ndarray, fold: Fold) -> dict[str, np.ndarray]:
    """Weights in the order that a kernel reads them: by pass, beat, lane, and term of the beat."""
    spare, each = -weight.shape[1] % fold.lanes, fold.widths[0]
    padded = np.pad(weight, ((0, 0), (0, spare))).reshape(len(weight) // each, each, -1, fold.lanes)
    rows = padded.transpose(2, 0, 3, 1).reshape(-1, fold.lanes * each)
    return {"weight": rows, "bias": np.pad(bias, (0, spare))}

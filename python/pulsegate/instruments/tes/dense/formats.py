"""The dense network's files, and its number formats, as in hls/tes/dense/record.hpp."""

from pathlib import Path

from pulsegate.errors import PulsegateError

from .reference import block_count, block_integer_bits

FLOAT_FILTERS = "filters_float.keras"
QUANTIZED_FILTERS = "filters_quantized.keras"
SAMPLE_FRACTION = 17  # of a normalised sample and its reconstruction
PEAK_FRACTION = 19  # of a matched filter's output
LOGIT_FRACTION = 9  # of the sigmoid's input, at the least
_BLOCK_BITS = 18


def block_fraction(record_samples: int) -> int:
    """Bits of fraction in the filters' input."""
    return min(_BLOCK_BITS - 1 - block_integer_bits(record_samples), SAMPLE_FRACTION)


def check_inputs(model_file: Path, inputs: int, record_samples: int) -> None:
    """Refuse a model that another design's file, or another of this one's, has replaced."""
    filters = model_file.name in (FLOAT_FILTERS, QUANTIZED_FILTERS)
    if inputs != (block_count(record_samples) if filters else record_samples):
        raise PulsegateError(
            f"{model_file} is not the model that `train` wrote for records of {record_samples} "
            "samples"
        )

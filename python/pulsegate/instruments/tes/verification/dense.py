"""The dense network's own checks: against QKeras, and two benches for parts of its core."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pulsegate.designs import Design
from pulsegate.flows.simulation import Bench

from ..config import Config
from ..dense.formats import QUANTIZED_FILTERS
from ..dense.reference import block_count
from ..firmware.agreement import FloatTagger
from ..firmware.dense import network_taps, normaliser_core, scorer_core
from ..firmware.tagging import FirmwareTagger


def check_networks(design: Design[Config], firmware: FirmwareTagger, codes: np.ndarray) -> None:
    """Raise unless the C++ equals QKeras."""
    from pulsegate.network.diagnosis import check_against_qkeras

    streams = firmware.streams(codes)
    normalised, _, *blocks = (streams[name] for name in network_taps(firmware.core))
    check_against_qkeras(design.quantized_model, [normalised])
    if blocks:
        check_against_qkeras(design.trained_file(QUANTIZED_FILTERS), blocks)


def part_benches(
    design: Design[Config], reference: FloatTagger, data: Mapping[str, Any]
) -> list[Bench]:
    filters, blocks = reference.filters, block_count(reference.settings.record_samples)
    matrix = {
        "filters": None if filters is None else filters(np.eye(blocks)),
        "tolerance": design.config.tolerance.score,
    }
    return [
        Bench("tes_normaliser", normaliser_core(design), "tes_dense_normaliser", data),
        Bench("tes_scorer", scorer_core(design), "tes_dense_scorer", {**data, **matrix}),
    ]

"""`sim`: the checks that need no simulator, and the cocotb benches."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.depths import size_fifos
from pulsegate.flows.simulation import Bench, emulator_bench

from ..config import Config
from ..firmware.core import build_core, normaliser_core, scorer_core
from ..firmware.tagging import FirmwareTagger
from ..reference import block_count
from ..settings import QUANTIZED_FILTERS
from ..signals.records import UNSEEN_SEED, sample_codes, spread_rows
from .agreement import FloatTagger, score_errors
from .framing import awkward_records, joined
from .soak import soak

__all__ = ["benches", "soak"]

_CHECKED_RECORDS = 256  # against QKeras and the float model, which is far quicker than RTL


def benches(
    design: Design[Config],
    files: Sequence[Path],
    *,
    channel: str | int | None = None,
    records: int = 4,
) -> list[Bench]:
    """RTL runs `records` of the data, from the best score to the worst, and the edge cases."""
    if records < 2:
        raise PulsegateError(f"the benches need at least 2 records, not {records}")
    codes = sample_codes(design, files, channel, max(records, _CHECKED_RECORDS), UNSEEN_SEED)
    firmware = FirmwareTagger(design)
    reference = FloatTagger(design)
    scores = check_models(design, firmware, reference, codes)
    scorable = np.flatnonzero(scores < firmware.settings.highest_score)
    if not len(scorable):
        raise PulsegateError("every record is flat, clipped or of the highest score")
    by_score = scorable[np.argsort(scores[scorable], kind="stable")]
    chosen = np.resize(by_score[spread_rows(len(by_score), records)], records)

    core, best = build_core(design), codes[chosen[0]]
    size_fifos(core)
    samples, last = joined([*codes[chosen], *awkward_records(best).values(), best[:1], best])
    data = {"settings": firmware.settings, "codes": codes[chosen], "scores": scores[chosen]}
    filters, blocks = reference.filters, block_count(codes.shape[1])
    matrix = {
        "filters": None if filters is None else filters(np.eye(blocks)),
        "tolerance": design.config.tolerance.score,
    }
    return [
        Bench("tes_normaliser", normaliser_core(design), "tes_normaliser", data),
        Bench("tes_scorer", scorer_core(design), "tes_scorer", data | matrix),
        emulator_bench("tes_bit_exact", core, {"samples": samples}, last=last),
        Bench("tes_core", core, "tes_core", data),
    ]


def check_models(
    design: Design[Config], firmware: FirmwareTagger, reference: FloatTagger, codes: np.ndarray
) -> np.ndarray:
    """Raise unless C++ equals QKeras, and its scores are near the float ones. Returns those."""
    from pulsegate.network.diagnosis import check_against_qkeras

    streams = firmware.streams(codes)
    check_against_qkeras(design.quantized_model, [streams.normalised])
    if streams.blocks is not None:
        check_against_qkeras(design.trained_file(QUANTIZED_FILTERS), [streams.blocks])
    floating, fixed = reference.scores(codes), firmware.tag(codes).score
    errors, allowed = (
        score_errors(floating, fixed, firmware.settings),
        design.config.tolerance.score,
    )
    if errors.max() > allowed:
        first = int(np.argmax(errors > allowed))
        raise PulsegateError(
            f"record {first} of the {len(codes)} checked, stage scorer: the firmware gives "
            f"{fixed[first]:.6g} and the float reference {floating[first]:.6g}, an error of "
            f"{errors[first]:.1%} where tolerance.score allows {allowed:.1%}"
        )
    return fixed

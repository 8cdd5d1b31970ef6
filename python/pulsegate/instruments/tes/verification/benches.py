"""`sim`: the checks that need no simulator, and the benches."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.emulator import Emulator
from pulsegate.flows.simulation import Bench, emulator_bench

from ..channels import is_array
from ..config import Config
from ..firmware.agreement import FloatTagger, score_errors
from ..firmware.core import single_core
from ..firmware.tagging import FirmwareTagger
from ..signals.records import UNSEEN_SEED, sample_codes, spread_rows
from . import dense
from .array import ArrayTrial, array_soak, channel_records
from .framing import awkward_records, joined
from .reloading import reload_bench
from .soak import record_soak
from .vae import check_vae

_CHECKED_RECORDS = 256  # against the float model, which is far quicker than RTL
_CHECKED_OF_A_CHANNEL = 32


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
    if is_array(design):
        return [array_trial(design, files, channel, records).bench()]
    codes = sample_codes(design, files, channel, max(records, _CHECKED_RECORDS), UNSEEN_SEED)
    chosen, scores = _chosen(design, codes, records)
    reference, core, best = FloatTagger(design), single_core(design), chosen[0]
    size_fifos(core)
    samples, last = joined([*chosen, *awkward_records(best).values(), best[:1], best])
    if not reference.settings.dense:  # `tes_bit_exact` holds the RTL against these same streams
        every = (
            np.r_[samples, codes.ravel()],
            np.r_[last, np.arange(1, codes.size + 1) % codes.shape[1] == 0],
        )
        check_vae(
            design, Emulator(core).run({"samples": every[0]}, last=every[1], taps=True).streams
        )
    data = {"settings": reference.settings, "codes": chosen, "scores": scores}
    return [
        *(
            dense.part_benches(design, reference, data)
            if reference.settings.dense
            else [reload_bench(design, core, chosen)]
        ),
        emulator_bench("tes_bit_exact", core, {"samples": samples}, last=last),
        Bench("tes_core", core, "tes_core", data),
    ]


def array_trial(
    design: Design[Config], files: Sequence[Path], channel: str | int | None, records: int
) -> ArrayTrial:
    each = channel_records(design, files, channel, max(records, _CHECKED_OF_A_CHANNEL), UNSEEN_SEED)
    first, records_of_first = each[0]
    check_vae(first, FirmwareTagger(first).streams(records_of_first))
    return ArrayTrial(design, [_chosen(own, codes, records)[0] for own, codes in each])


def soak(design: Design[Config], clocks: int, seed: int = 0) -> dict[str, int]:
    """Raises at the first result or counter that is wrong; returns the totals."""
    return (array_soak if is_array(design) else record_soak)(design, clocks, seed)


def _chosen(design: Design[Config], codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """So many of the records, in order of score, and their scores. All are checked first."""
    firmware = FirmwareTagger(design)
    if firmware.settings.dense:
        dense.check_networks(design, firmware, codes)
    fixed = firmware.tag(codes).score
    floating = FloatTagger(design).scores(codes, fixed)
    errors, allowed = (
        score_errors(floating, fixed, firmware.settings),
        design.config.tolerance.score,
    )
    if errors.max() > allowed:
        first = int(np.argmax(errors > allowed))
        raise PulsegateError(
            f"{design.name}, record {first} of the {len(codes)} checked, stage scorer: the "
            f"firmware gives {fixed[first]:.6g} and the float reference {floating[first]:.6g}, an "
            f"error of {errors[first]:.1%} where tolerance.score allows {allowed:.1%}"
        )
    scorable = np.flatnonzero(fixed < firmware.settings.highest_score)
    if not len(scorable):
        raise PulsegateError(f"{design.name}: every record is flagged, or has the highest score")
    by_score = scorable[np.argsort(fixed[scorable], kind="stable")]
    rows = np.resize(by_score[spread_rows(len(by_score), count)], count)
    return codes[rows], fixed[rows]

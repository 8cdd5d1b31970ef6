"""Loading weights into a running core: sound loads take effect, and faulty ones change nothing."""

from dataclasses import replace
from typing import Any

import numpy as np

from pulsegate.designs import Design
from pulsegate.firmware.core import Core
from pulsegate.flows.harness import Harness
from pulsegate.flows.simulation import Bench

from ..config import Config
from ..firmware.load import channel_load
from ..firmware.tagging import FirmwareTagger
from ..formats import MEASURES
from ..weight_files import read_weights
from .framing import require

CLOCKS_A_PIECE = 50  # more than the driver takes for six loads
_DRAIN_CLOCKS = 8000


def halved_load(design: Design[Config]) -> np.ndarray:
    """Other weights for the same channel, under which every result differs."""
    weights = read_weights(design)
    measures = weights.measures.copy()
    measures[:, MEASURES.index("pretrigger_delta")] *= -1
    vae = replace(weights.vae, basis=weights.vae.basis / 2)
    return channel_load(design, replace(weights, measures=measures, vae=vae))


def refuse_faulty_loads(driver: Any, pieces: np.ndarray, channel: int) -> None:
    """The core must refuse, and count, each of them."""
    flipped, exchanged = pieces.copy(), pieces.copy()
    flipped[len(pieces) // 2] ^= 1 << 15
    at = int(np.argmax(pieces[1:] != pieces[:-1]))
    exchanged[[at, at + 1]] = pieces[[at + 1, at]]
    faulty = {
        "a short load": (pieces[:-1], channel),
        "a long load": (np.r_[pieces, pieces[-1:]], channel),
        "a load with a wrong bit": (flipped, channel),
        "a load with two words exchanged": (exchanged, channel),
        "a load for a channel that it lacks": (pieces, 1023),
    }
    before = driver.get("loads_refused")
    for fault, load in faulty.items():
        try:
            driver.load_weights(*load)
        except ValueError:
            continue
        require(False, f"the core to refuse {fault}")
    require(driver.get("loads_refused") == before + len(faulty), "each refusal to be counted")


def require_one_change(got: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    """Rows of beats: the first are the old weights', and all the rest the new ones'."""
    is_old, is_new = (got == old).all(1), (got == new).all(1)
    change = int(np.argmin(is_old))
    require(is_old[0] and not is_old.all(), "results of the old weights, and then of the new")
    require(is_new[change:].all(), "every result after the change to be that of the new weights")


def reload_bench(design: Design[Config], core: Core, codes: np.ndarray) -> Bench:
    """For a core of one channel."""
    samples, beats = core.item_samples, core.stream("results").packet_beats
    record_clocks = samples * core.target.clocks_per_sample
    pieces = halved_load(design)

    def results(rtl: Harness, load: Any) -> tuple[np.ndarray, np.ndarray]:
        """Of records that keep coming, without a gap, from before the load until after it."""
        rtl.as_adc("samples", core.target.clocks_per_sample)
        rtl.send("samples", np.resize(codes, (2, samples)), samples)
        sent = [np.resize(codes, (2, samples))]
        rtl.wait_for("results", beats)
        sent.append(
            np.resize(codes, (int(CLOCKS_A_PIECE * len(pieces) / record_clocks) + 2, samples))
        )
        rtl.send("samples", sent[-1], samples)
        load()
        rtl.send("samples", codes, samples)
        rtl.flush()
        rtl.run(_DRAIN_CLOCKS)
        return np.vstack([*sent, codes]), rtl.receive("results").data.reshape(-1, beats)[:, 1:]

    def emulated(records: np.ndarray, load: np.ndarray | None) -> np.ndarray:
        run = FirmwareTagger(design, load).run(records, samples)
        return run.streams["results"].reshape(-1, beats)[:, 1:]

    def faulty_loads_leave_the_old_weights(rtl: Harness) -> None:
        records, got = results(rtl, lambda: refuse_faulty_loads(rtl.driver, pieces, 0))
        require(np.array_equal(got, emulated(records, None)), "the design's own results")

    def a_load_takes_effect_between_two_records(rtl: Harness) -> None:
        driver: Any = rtl.driver
        records, got = results(rtl, lambda: driver.load_weights(pieces))
        require(len(got) == len(records), "a result for every record")
        require_one_change(got, emulated(records, None), emulated(records, pieces))

    checks = (faulty_loads_leave_the_old_weights, a_load_takes_effect_between_two_records)
    return Bench("tes_reload", core, "", checks={check.__name__: check for check in checks})

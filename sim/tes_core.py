"""The whole tagger, as an ADC and a host meet it."""

from typing import Any

import cocotb
import numpy as np

from bench import CoreBench
from pulsegate.instruments.tes.firmware.interface import BUFFERED_RESULTS
from pulsegate.instruments.tes.settings import FLAGS
from pulsegate.instruments.tes.verification.framing import awkward_records, joined

HIGHEST = 2**32 - 1


async def started(dut: Any, stalls: bool = False) -> CoreBench:
    """Once the core has its weights, and takes samples."""
    bench = await CoreBench.start(dut, stalls)
    await bench.idle(bench.core.startup_clocks)
    return bench


def best_record(bench: CoreBench) -> tuple[np.ndarray, int]:
    """A record, and the code of the score that the emulator gives it."""
    return bench.data["codes"][0], round(
        bench.data["scores"][0] / bench.data["settings"].score_step
    )


@cocotb.test()
@cocotb.parametrize(stalls=[False, True])
async def an_awkward_record_is_flagged_and_the_next_is_right(dut: Any, stalls: bool) -> None:
    bench = await started(dut, stalls)
    record, score = best_record(bench)
    await bench.load(threshold=HIGHEST)
    awkward = awkward_records(record)
    bench.send("samples", *joined([r for bad in awkward.values() for r in (bad, record)]))

    got = await bench.packets("results", 2 * len(awkward))
    assert list(got["record"]) == list(range(2 * len(awkward)))
    assert list(got["flags"]) == [f for name in awkward for f in (1 << FLAGS.index(name), 0)]
    assert list(got["score"]) == [HIGHEST, score] * len(awkward)
    assert list(got["good"]) == [0, 1] * len(awkward)
    counters = await bench.counters()
    assert (counters["records_misframed"], counters["records_good"]) == (2, len(awkward))
    await bench.finish()


@cocotb.test()
async def blocked_results_are_dropped_whole_and_counted(dut: Any) -> None:
    bench = await started(dut)
    record, score = best_record(bench)
    await bench.load(threshold=score)
    bench.block("results")
    fillers, lost = BUFFERED_RESULTS + 8, 3  # short records fill the buffer quickly
    samples, last = joined([record[:8]] * fillers + [record] * lost)
    began = bench.clock
    bench.send("samples", samples, last)
    await bench.sent("samples")
    assert bench.clock - began <= len(samples) * bench.core.target.clocks_per_sample + 8
    deadline = bench.clock + bench.patience
    while (await bench.counters())["records_good"] < lost:  # until the last verdict is reached
        assert bench.clock < deadline, "the core stopped while its results were blocked"
        await bench.idle(1000)
    await bench.idle(100)

    bench.unblock("results")
    kept = bench.driver.decode("results", await bench.drain("results", quiet=200))["record"]
    assert list(kept) == list(range(len(kept)))
    bench.send("samples", record)
    got = await bench.packets("results", 1)
    assert (got["record"][0], got["score"][0]) == (fillers + lost, score)
    counters = await bench.counters()
    assert counters["samples_taken"] == len(samples) + len(record)
    assert counters["results_sent"] == len(kept) + 1
    assert counters["results_dropped"] == fillers + lost - len(kept) >= lost
    await bench.finish()


@cocotb.test()
async def a_reset_in_mid_record_leaves_nothing_behind(dut: Any) -> None:
    bench = await started(dut)
    record, score = best_record(bench)
    await bench.load(threshold=0, negative=int(not bench.data["settings"].digitizer.negative))
    bench.send("samples", [bench.data["codes"][-1]] * 4, last=len(record))
    await bench.idle(5 * len(record) // 2)  # each stage holds a part of a record
    await bench.reset()
    await bench.idle(bench.core.startup_clocks)
    nonzero = {name for name, n in (await bench.counters()).items() if n}
    assert nonzero <= {"weights_checksum", "loader_ready"}

    bench.send("samples", record)
    got = await bench.packets("results", 1)
    good = score <= bench.data["settings"].threshold_code
    assert [got[name][0] for name in ("record", "score", "good", "flags")] == [0, score, good, 0]
    await bench.finish(len(record))


@cocotb.test()
async def a_setting_changed_in_mid_record_applies_from_the_next(dut: Any) -> None:
    bench = await started(dut)
    record, score = best_record(bench)
    await bench.write(apply=0, threshold=0)
    bench.send("samples", record)  # `apply` is 0, so the design's own threshold is still in use
    await bench.sent("samples")
    await bench.load(threshold=score)
    bench.send("samples", [record, record], last=len(record))
    await bench.idle(16)
    await bench.load(threshold=score - 1)

    got = await bench.packets("results", 3)
    assert list(got["good"]) == [score <= bench.data["settings"].threshold_code, 1, 0]
    await bench.finish()


@cocotb.test()
async def a_load_under_way_does_not_undo_the_one_before(dut: Any) -> None:
    bench = await started(dut)
    record, score = best_record(bench)
    designed = score <= bench.data["settings"].threshold_code
    await bench.load(threshold=score - 1 if designed else score)
    await bench.write(apply=0)
    await bench.write(threshold=score if designed else 0)
    bench.send("samples", record)
    assert (await bench.packets("results", 1))["good"][0] != designed
    await bench.finish()

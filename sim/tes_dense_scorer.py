"""Residual, matched filters, variance, scorer and verdict, against the score in floating point."""

from typing import Any

import cocotb
import numpy as np

from bench import CoreBench
from pulsegate.instruments.tes.dense.formats import SAMPLE_FRACTION
from pulsegate.instruments.tes.dense.reference import residual_score
from pulsegate.instruments.tes.firmware.interface import HEADER_FLAGS_AT
from pulsegate.instruments.tes.settings import FLAGS

ONE = 2**SAMPLE_FRACTION
HIGHEST = 2**32 - 1


def send(bench: CoreBench, residual: np.ndarray, span: int, threshold: int) -> None:
    """A record and a reconstruction that differ by these codes."""
    records, outputs = bench.core.kernels[0].inputs
    bench.send(records.name, np.maximum(residual, 0))
    bench.send(outputs.name, np.maximum(-residual, 0))
    bench.send("spans", [span])
    bench.send("headers", [threshold])


def float_score(bench: CoreBench, residual: np.ndarray, span: int) -> float:
    """In steps of the firmware's score."""
    filters, values = bench.data["filters"], residual[None] / ONE
    if filters is None:
        score = np.mean(values**2)
    else:
        score = span**2 * residual_score(values, lambda blocks: blocks @ filters)[0]
    return min(score / bench.data["settings"].score_step, HIGHEST)


@cocotb.test()
@cocotb.parametrize(stalls=[False, True])
async def scores_follow_float_and_saturate(dut: Any, stalls: bool) -> None:
    bench = await CoreBench.start(dut, stalls)
    samples = bench.core.item_samples
    noise = np.random.default_rng(0).integers(-2000, 2000, samples)
    full_swing = np.resize([ONE - 1, 1 - ONE], samples)
    cases = [(noise, 5000), (noise + 1000, 300), (0 * noise, 65535), (full_swing, 65535)]
    for residual, span in cases:
        send(bench, residual, span, threshold=0)

    got = await bench.packets("results", len(cases))
    for number, (case, score) in enumerate(zip(cases, got["score"], strict=True)):
        expected = float_score(bench, *case)
        assert abs(score - expected) <= 1 + bench.data["tolerance"] * expected / 10, (
            f"record {number}, stage scorer: {score}, and {expected:.1f} in float"
        )
    assert list(got["good"]) == [0, 0, 1, 0]
    await bench.finish()


@cocotb.test()
@cocotb.parametrize(stalls=[False, True])
async def good_means_at_most_the_threshold_and_no_flag(dut: Any, stalls: bool) -> None:
    bench = await CoreBench.start(dut, stalls)
    residual = np.random.default_rng(1).integers(-100, 100, bench.core.item_samples)
    send(bench, residual, 5000, threshold=HIGHEST)
    score = int((await bench.packets("results", 1))["score"][0])

    send(bench, residual, 5000, threshold=score)
    bench.send(
        "headers", [1 << HEADER_FLAGS_AT + FLAGS.index("short") | HIGHEST]
    )  # it has no samples
    send(bench, residual, 5000, threshold=score - 1)
    got = await bench.packets("results", 3)
    assert list(got["record"]) == [1, 2, 3]
    assert list(got["score"]) == [score, HIGHEST, score]
    assert list(got["good"]) == [1, 0, 0]
    await bench.finish()

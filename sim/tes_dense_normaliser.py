"""Capture, reciprocal and normaliser, against min-max normalisation in floating point."""

from typing import Any

import cocotb
import numpy as np

from bench import CoreBench
from pulsegate.instruments.tes.dense.formats import SAMPLE_FRACTION
from pulsegate.instruments.tes.dense.reference import normalise
from pulsegate.instruments.tes.firmware.interface import HEADER_FLAGS_AT
from pulsegate.instruments.tes.settings import FLAGS
from pulsegate.instruments.tes.verification.framing import awkward_records, joined


@cocotb.test()
@cocotb.parametrize(stalls=[False, True], negative=[0, 1])
async def records_run_from_0_to_1(dut: Any, stalls: bool, negative: int) -> None:
    bench = await CoreBench.start(dut, stalls)
    await bench.load(negative=negative)
    record = bench.data["codes"][0]
    awkward = awkward_records(record)
    one_code = awkward["flat"] ^ (np.arange(len(record)) % 2).astype(record.dtype)
    codes = np.array([record, awkward["clipped"], one_code])  # the greatest and least spans
    bench.send("samples", codes, last=len(record))

    expected, spans = normalise(codes * (-1.0 if negative else 1.0))
    normalised = await bench.receive("normalised", codes.size)
    error = np.abs(normalised.reshape(codes.shape) - expected * 2**SAMPLE_FRACTION).max(1)
    assert error.max() <= 1, f"record {error.argmax()}, stage normaliser: {error.max():.1f} LSB off"
    assert list(await bench.receive("spans", len(codes))) == list(spans)
    await bench.receive("headers", len(codes))
    await bench.finish()


@cocotb.test()
@cocotb.parametrize(stalls=[False, True])
async def only_whole_records_are_replayed(dut: Any, stalls: bool) -> None:
    bench = await CoreBench.start(dut, stalls)
    record = bench.data["codes"][0]
    awkward = awkward_records(record)
    names = ["short", "long", "flat"]
    bench.send("samples", *joined([awkward[name] for name in names]))

    flags = await bench.receive("headers", len(names)) >> HEADER_FLAGS_AT
    assert list(flags) == [1 << FLAGS.index(name) for name in names]
    assert not (await bench.receive("normalised", len(record))).any()
    assert list(await bench.receive("spans", 1)) == [0]
    await bench.finish(len(record))

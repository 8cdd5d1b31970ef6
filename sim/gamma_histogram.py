"""The histogram alone, given a segment on every clock, which no segmenter can do."""

from typing import Any

import cocotb

from bench import CoreBench
from pulsegate.instruments.gamma.firmware.front_end import matrix_port, startup_clocks
from pulsegate.instruments.gamma.verification.cases import (
    hard_segments,
    segment_beats,
    segment_fault,
)


@cocotb.test()
@cocotb.parametrize(stalls=[False, True])
async def back_to_back_hits_are_all_counted(dut: Any, stalls: bool) -> None:
    bench = await CoreBench.start(dut, stalls)
    config = bench.data["config"]
    view, frames = config.views[0], hard_segments(config)
    await bench.write(**{f"{matrix_port(view)}_lossless": 1})
    await bench.idle(startup_clocks(config))
    for frame in frames.values():
        bench.send("segments", segment_beats(*frame))

    for number, (case, frame) in enumerate(frames.items()):
        fault = segment_fault(config, *frame, await bench.packets(matrix_port(view), 1))
        assert not fault, f"frame {number}, {case}: {fault}"
    await bench.finish()

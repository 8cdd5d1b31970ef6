"""The whole spectrometer, when its host stops listening and when it is reset at work."""

from typing import Any

import cocotb
import numpy as np

from bench import CoreBench
from pulsegate.instruments.gamma.firmware.front_end import startup_clocks


async def wait_for_frames(bench: CoreBench, frames: int) -> None:
    """Until so many frames have reached the blocked `results`: one waits, the rest are dropped."""
    deadline = bench.clock + bench.patience
    while (
        not bench.dut.results_TVALID.value
        or (await bench.counters())["results_dropped"] < frames - 1
    ):
        assert bench.clock < deadline, f"deadlock: frame {frames - 1} did not reach `results`"
        await bench.idle(20_000)


@cocotb.test()
async def recovers_from_a_reset_and_from_a_blocked_host(dut: Any) -> None:
    bench = await CoreBench.start(dut)
    (first, second), expected = bench.data["frames"], bench.data["results"]
    for port in bench.core.outputs:
        bench.block(port.name)

    # The reset finds one frame inside the network, and half of the next in the histograms.
    await bench.load(frame_samples=bench.data["frame_samples"])
    bench.send("samples", np.concatenate([second, second[: len(second) // 2]]))
    await bench.sent("samples")
    await bench.idle(50_000)
    await bench.reset()
    await bench.load(frame_samples=bench.data["frame_samples"])
    await bench.idle(startup_clocks(bench.data["config"]))

    for number, beats in enumerate([first, second]):
        begun = bench.clock
        bench.send("samples", beats)
        await bench.sent("samples")
        assert bench.clock - begun <= len(beats) + 2, "`samples` was stalled"
        await wait_for_frames(bench, number + 1)

    bench.unblock("results")
    np.testing.assert_array_equal(await bench.receive("results", len(expected[0])), expected[0])
    bench.send("samples", second)
    packet = await bench.receive("results", len(expected[1]))
    assert packet[0] == 2, "the dropped frame must leave a gap in the frame numbers"
    np.testing.assert_array_equal(packet[1:], expected[1][1:])
    counters = await bench.counters()
    assert (counters["results_sent"], counters["results_dropped"]) == (2, 1)

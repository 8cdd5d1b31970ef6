"""The RTL equals the natively compiled C++, bit for bit.

Internal FIFOs are compared too, so each kernel is checked in its place in the core.
"""

from typing import Any

import cocotb

from bench import CoreBench
from pulsegate.flows.equivalence import SETTLING_CLOCKS
from pulsegate.flows.expectation import expect


@cocotb.test()
@cocotb.parametrize(stalls=[False, True])
async def rtl_equals_emulator(dut: Any, stalls: bool) -> None:
    bench = await CoreBench.start(dut, stalls)
    stimulus = bench.data["stimulus"]
    stimulus = (stimulus.lossless(bench.core) if stalls else stimulus).terminated(bench.core)
    expected = expect(bench.core, stimulus, unchecked=bench.data["unchecked"])

    await bench.load(**stimulus.settings)
    for port in bench.sources:
        bench.send(port, stimulus.beats(port), stimulus.last)
    for port in bench.sinks:
        if not await bench.arrived(port, len(expected.streams.get(port, ()))):
            break
    else:
        for port in bench.sources:
            await bench.sent(port)
        await bench.idle(SETTLING_CLOCKS)

    outputs = {port: sink.take(sink.unread()) for port, sink in bench.sinks.items()}
    expected.check_streams(
        bench.traces.read() | {port: data for port, (data, _) in outputs.items()},
        {port: last for port, (_, last) in outputs.items()},
    )
    expected.check_counters(await bench.counters())
    await bench.finish()

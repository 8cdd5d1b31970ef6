"""Samples to matrices: the NumPy reference's counts, with an ADC that cannot wait."""

from typing import Any

import cocotb
import numpy as np

from bench import CoreBench
from pulsegate.instruments.gamma import reference
from pulsegate.instruments.gamma.config import Config
from pulsegate.instruments.gamma.firmware.emulation import first_difference, view_histograms
from pulsegate.instruments.gamma.firmware.front_end import (
    frame_clocks,
    matrix_port,
    settings,
    startup_clocks,
)
from pulsegate.instruments.gamma.firmware.lanes import sample_beats
from pulsegate.instruments.gamma.verification.cases import hard_frames


async def start(dut: Any, stalls: bool = False) -> tuple[CoreBench, Config, list[str]]:
    """A core whose histograms are clear, its config and its output ports."""
    bench = await CoreBench.start(dut, stalls)
    config = bench.data["config"]
    ports = [matrix_port(view) for view in config.views]
    await bench.write(**{f"{port}_lossless": int(stalls) for port in ports})
    await bench.idle(startup_clocks(config))
    return bench, config, ports


async def expect(bench: CoreBench, config: Config, number: int, codes: np.ndarray) -> None:
    """The next packet on each port is that of this frame."""
    views = []
    for view in config.views:
        packet = await bench.packets(matrix_port(view), 1)
        assert packet["frame"][0] == number, f"frame {packet['frame'][0]} came, not {number}"
        views += view_histograms(view, packet)
    expected = reference.histograms(codes, config, bench.data["tracking"])
    fault = first_difference(config.views, expected, views)
    assert not fault, f"frame {number}: {fault}"


def send(bench: CoreBench, codes: np.ndarray) -> None:
    bench.send("samples", sample_beats(bench.core, codes))


async def send_unstalled(bench: CoreBench, codes: np.ndarray) -> None:
    begun = bench.clock
    send(bench, codes)
    await bench.sent("samples")
    beats = len(codes) // bench.data["config"].samples_per_beat
    assert bench.clock - begun <= beats + 2, "`samples` was stalled"


@cocotb.test()
@cocotb.parametrize(stalls=[False, True])
async def matrices_equal_the_reference(dut: Any, stalls: bool) -> None:
    bench, config, _ = await start(dut, stalls)
    frames = list(hard_frames(config).values())
    if stalls:
        send(bench, np.concatenate(frames))
    else:
        await send_unstalled(bench, np.concatenate(frames))
    for number, codes in enumerate(frames):
        await expect(bench, config, number, codes)
    await bench.finish()


@cocotb.test()
async def frames_too_short_to_read_out_hold_up_the_input_and_lose_nothing(dut: Any) -> None:
    bench, config, ports = await start(dut)
    frames = hard_frames(config)["pulses"][:416].reshape(4, -1)
    await bench.load(frame_samples=frames.shape[1])
    await bench.write(**{f"{port}_lossless": 1 for port in ports})
    send(bench, frames.ravel())
    for number, codes in enumerate(frames):
        await expect(bench, config, number, codes)
    await bench.finish()


@cocotb.test()
async def a_blocked_host_loses_whole_frames_and_is_told_how_many(dut: Any) -> None:
    bench, config, ports = await start(dut)
    frames = list(hard_frames(config).values())
    for port in ports:
        bench.block(port)
    await send_unstalled(bench, np.concatenate(frames[:3]))
    await bench.idle(frame_clocks(config))
    counters = await bench.counters()
    for port in ports:
        assert (counters[f"{port}_sent"], counters[f"{port}_dropped"]) == (0, 2)
        bench.unblock(port)
    await expect(bench, config, 0, frames[0])
    await send_unstalled(bench, frames[0])
    await expect(bench, config, 3, frames[0])
    counters = await bench.counters()
    for port in ports:
        assert (counters[f"{port}_sent"], counters[f"{port}_dropped"]) == (2, 2)
    await bench.finish()


@cocotb.test()
async def a_reset_leaves_no_stale_counts(dut: Any) -> None:
    bench, config, _ = await start(dut)
    frames = hard_frames(config)
    # One bank is part read out, and the other part filled.
    send(bench, np.r_[frames["pulses"], frames["one bin, until it is full"][:32]])
    await bench.sent("samples")
    await bench.reset()
    clean = [frames["exact zeros"], frames["two bins in turn"]]
    send(bench, np.concatenate(clean))
    for number, codes in enumerate(clean):
        await expect(bench, config, number, codes)
    await bench.finish()


@cocotb.test()
async def settings_changed_in_mid_frame_apply_from_the_next(dut: Any) -> None:
    bench, before, _ = await start(dut)
    shaping = {"pole_zero": 0.5, "threshold": 9, "hold_samples": 2, "gain": 0.2}
    adc = {
        "baseline": before.adc.baseline + 60 * before.adc.sign,
        "polarity": "negative" if before.adc.sign > 0 else "positive",
    }
    after = before.model_copy(
        update={
            "frame_samples": before.frame_samples - 99 * before.samples_per_beat,
            "adc": before.adc.model_copy(update=adc),
            "views": tuple(view.model_copy(update=shaping) for view in before.views),
        }
    )
    codes = hard_frames(before)["pulses"]
    send(bench, np.r_[codes, codes[: after.frame_samples]])
    await bench.idle(100)
    await bench.load(**{name: value for name, value in settings(after).items() if name != "apply"})
    await bench.write(apply=0)  # a further load, unfinished when the frame ends
    await bench.write(frame_samples=7)
    await expect(bench, before, 0, codes)
    await expect(bench, after, 1, codes[: after.frame_samples])
    await bench.finish()

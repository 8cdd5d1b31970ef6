"""The intake and segmenter alone: every segment is the NumPy reference's."""

from typing import Any

import cocotb
import numpy as np

from bench import CoreBench
from pulsegate.instruments.gamma import reference
from pulsegate.instruments.gamma.config import GAIN_FRACTION, Config
from pulsegate.instruments.gamma.verification.cases import hard_frames, segment_beats


def expected_beats(codes: np.ndarray, config: Config) -> np.ndarray:
    view = config.views[0]
    found = reference.segment(codes, config.adc, view)
    energy = (found.energy * view.gain_code + (1 << GAIN_FRACTION - 1)) >> GAIN_FRACTION
    beats = segment_beats(energy, found.duration, found.whole)
    # The frame's end needs a beat of its own, unless its last sample cuts or closes a segment.
    ends_busy = (reference.shape(codes, config.adc, view)[-2:] > view.threshold).any()
    return beats if ends_busy else np.r_[beats, 0]


@cocotb.test()
@cocotb.parametrize(stalls=[False, True])
async def segments_equal_the_reference(dut: Any, stalls: bool) -> None:
    bench = await CoreBench.start(dut, stalls)
    config = bench.data["config"].model_copy(update={"frame_samples": 300})
    view, frames = config.views[0], hard_frames(config)
    await bench.load(frame_samples=config.frame_samples)
    await bench.write(totals_lossless=1)
    bench.send("samples", np.concatenate(list(frames.values())))

    for number, (case, codes) in enumerate(frames.items()):
        expected = expected_beats(codes, config)
        assert await bench.arrived("segments", len(expected)), f"{case}: too few segments"
        got, last = bench.sinks["segments"].take(len(expected))
        assert np.flatnonzero(last).tolist() == [len(expected) - 1], f"{case}: misplaced TLAST"
        np.testing.assert_array_equal(got, expected, f"frame {number}, {case}: segmenter")
        totals, counted = await bench.packets("totals", 1), reference.histogram(codes, config, view)
        assert {name: values[0] for name, values in totals.items()} == {
            "frame": number,
            "samples": counted.samples,
            "clipped": counted.clipped,
            "known_rate": 0,
            f"{view.name}_idle": counted.idle,
            f"{view.name}_total_energy": counted.total_energy,
        }, case
    await bench.finish()

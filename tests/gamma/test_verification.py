"""The spectrometer's RTL: cocotb on short frames, and the C++ harness where they are long."""

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.packets import decode
from pulsegate.flows.harness import Harness
from pulsegate.flows.simulation import run_benches
from pulsegate.instruments.gamma.config import Config, View
from pulsegate.instruments.gamma.firmware.core import front_end_core, histogram_core
from pulsegate.instruments.gamma.firmware.emulation import Spectrometer
from pulsegate.instruments.gamma.firmware.front_end import startup_clocks
from pulsegate.instruments.gamma.firmware.processor import Processor
from pulsegate.instruments.gamma.signals.streams import SampleStream
from pulsegate.instruments.gamma.verification import cases, processor_benches
from pulsegate.instruments.gamma.verification.benches import benches, check_firmware
from pulsegate.instruments.gamma.verification.soak import soak_core
from support.spectrometer import builtin, changed, stream


@pytest.mark.parametrize(
    ("name", "its_benches"),
    [
        pytest.param("gamma", benches, marks=pytest.mark.slow),
        ("gamma-redpitaya", processor_benches.benches),
    ],
)
def test_every_bench_passes(name, its_benches, tmp_path):
    run_benches(its_benches(builtin(name), []), tmp_path)  # raises if one fails
    assert "<testcase" in (tmp_path / "junit.xml").read_text()


@pytest.mark.slow
def test_a_missed_tolerance_names_its_stream_and_key():
    design = changed(builtin(), tolerance={"spectrum_kl": 1e-12})
    streams = [SampleStream.of_codes("caesium", stream()[:200_000], design.config)]
    with pytest.raises(PulsegateError, match=r"caesium, frame 0.*tolerance\.spectrum_kl"):
        check_firmware(design, Spectrometer(design), streams)


@pytest.mark.slow
def test_the_papers_matrix_takes_a_segment_every_clock():
    paper = View(name="raw", duration_bins=64)
    config = Config(instrument="gamma", energy_bins=2048, views=(paper,))
    core, rng = histogram_core(config), np.random.default_rng(0)
    port, bins = core.stream("raw_matrix"), 2048 * 64
    # Every bin is visited, and each frame outlasts the read-out of the one before.
    frames = []
    for hard in [list(cases.hard_segments(config).values()), [], []]:
        order = np.r_[rng.permutation(bins), rng.integers(bins, size=1000)]
        frames.append(np.hstack([*hard, (order // 64, order % 64 + 1)]))
    with Harness(core) as rtl:
        rtl.run(startup_clocks(config))
        for frame in frames:
            rtl.send("segments", cases.segment_beats(*frame), last=frame.shape[1])
        packets = [decode(port, rtl.receive(port.name, port.packet_beats).data) for _ in frames]
        assert rtl.stalls("segments") == 0
    assert packets[0]["raw_saturated"][0] > 0
    for frame, packet in zip(frames, packets, strict=True):
        assert cases.segment_fault(config, *frame, packet) is None


@pytest.fixture(scope="module")
def miniature():
    config = cases.miniature(builtin().config)
    core = front_end_core(config)
    size_fifos(core)
    return core, config, list(cases.hard_frames(config).values())


@pytest.mark.slow
def test_a_short_soak_accounts_for_every_sample(miniature):
    core, config, signals = miniature
    totals = soak_core(core, Processor(config, core), signals, 1_000_000, seed=0)
    assert totals["samples"] == totals["samples_in_frames"] + totals["samples_cut_by_reset"]
    assert totals["raw_matrix_sent"] + totals["raw_matrix_dropped"] == totals["frames"]
    assert min(totals["resets"], totals["settings_changes"], totals["raw_matrix_dropped"]) > 5


@pytest.mark.slow
def test_the_soak_notices_a_wrong_count(miniature):
    core, config, signals = miniature
    other = Processor(config, front_end_core(config.model_copy(update={"count_bits": 3})))
    with pytest.raises(PulsegateError, match=r"soak, at clock .* differs from the C\+\+"):
        soak_core(core, other, signals, 1_000_000, seed=0)

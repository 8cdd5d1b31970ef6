"""Raw samples from a simulated Red Pitaya's ADC pins."""

from pathlib import Path

import numpy as np
import pytest

from pulsegate.boards import SimulatedBoard
from pulsegate.boards.recording import record_adc
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from support.boards import stamp_core

SPACING = 1501  # odd, so that a step falls on either sample of a word
HEIGHTS = np.array([[900, 8191, 3000], [-60, 0, -60]])  # at each input; one clips
NOISE = np.random.default_rng(0).normal(0, 2, 3 * SPACING).round().astype(int)
PULSES = np.kron(HEIGHTS, np.exp(-np.arange(SPACING) / 150)).astype(int)
INPUTS = (100 + NOISE + PULSES).clip(max=8191)
SIGNAL = INPUTS[0]


@pytest.fixture(scope="module", params=["serial", "server"])
def link(request):
    options = {"server": request.param == "server", "pause_s": 2.1e-5}
    with SimulatedBoard(stamp_core(), "redpitaya", adc=INPUTS.T, **options) as board:
        yield {"port": board.port, "timeout": 300}


def record(link, path, **options):
    summary = record_adc(stamp_core(), link, path / "raw.npy", **options)
    assert summary["passed"]
    return summary, open_recording(path / "raw.npy")


@pytest.mark.parametrize(("adc_input", "trigger", "seen"), [(1, 1000, (1, 2)), (2, None, (0, 2))])
def test_each_record_is_the_signal_around_a_step_of_either_sign(
    link, tmp_path, adc_input, trigger, seen
):
    options = {"records": 20, "record_samples": 400, "trigger": trigger}
    _, found = record(link | {"adc_input": adc_input}, tmp_path, **options)
    assert (found.samples.shape, found.presamples, found.sample_period_s) == ((20, 400), 100, 8e-9)
    around = [np.roll(INPUTS[adc_input - 1], 100 - n * SPACING)[:400].tolist() for n in seen]
    assert all(row in around for row in found.samples.tolist())


def start_in_signal(codes, average):
    means = sum(np.roll(SIGNAL, -shift) for shift in range(average)) // average
    steps = np.arange(len(codes)) * average
    starts = (at for at in np.flatnonzero(means == codes[0]))
    return next(at for at in starts if np.array_equal(means[(at + steps) % len(SIGNAL)], codes))


def test_a_burst_has_no_gap_and_ends_where_the_link_falls_behind(link, tmp_path, caplog):
    _, found = record(link, tmp_path, burst=1001, average=4)
    assert (found.samples.shape, found.sample_period_s) == ((1001,), 32e-9)
    start_in_signal(found.samples, 4)
    assert "too slow" not in caplog.text
    summary, found = record(link, tmp_path, burst=200_000)
    assert 16_384 <= len(found.samples) == summary["samples"] < 200_000
    start_in_signal(found.samples, 1)
    assert "too slow" in caplog.text and "earlier_files" in summary


def test_no_pulse_in_the_time_given_is_an_error_and_writes_nothing(link, tmp_path):
    with pytest.raises(PulsegateError, match="no result had come"):
        record(link | {"seconds": 1e-4}, tmp_path, trigger=16_000)
    with pytest.raises(PulsegateError, match="from 256 to 16,382 with this bitstream"):
        record(link, tmp_path, records=1, record_samples=16_384)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("raw.csv", {}, "written as .npy"),
        ("raw.npy", {"average": 3}, "a power of two"),
        ("raw.npy", {"burst": 9, "records": 9}, "--burst takes no"),
        ("raw.npy", {"records": 10**6}, "holds up to"),
        ("raw.npy", {"trigger": 2**14}, "the ADC's range"),
    ],
)
def test_what_cannot_be_recorded_is_refused_before_the_board_is_used(name, options, message):
    with pytest.raises(PulsegateError, match=message):
        record_adc(None, {}, Path(name), **options)

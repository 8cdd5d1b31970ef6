import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import yaml

import pulsegate
from pulsegate import dispatch
from pulsegate.errors import PulsegateError
from pulsegate.flows.harness import Harness
from pulsegate.flows.hls_project import write_hls_project
from pulsegate.flows.stimulus import random_stimulus
from pulsegate.instruments.tes.firmware.core import build_core, on_part
from pulsegate.instruments.tes.firmware.load import channel_load
from pulsegate.instruments.tes.firmware.tagging import FirmwareArray, ParallelArray, Tags
from pulsegate.instruments.tes.verification.array import ArrayTrial, channel_records
from pulsegate.lowering import vitis_advice
from support.c_simulation import run_test_bench
from support.off import read_off
from support.tes import FORMAT_1, rows_of, saved, simulate, tes_design

NUMBERS = (1, 3, 20)
STATES = "# unix time in nanoseconds, state label\n0, START\n"


@pytest.fixture(scope="module")
def array(tmp_path_factory):
    """Three channels that differ in gain, shape and noise: their records, designs and a stream."""
    root = tmp_path_factory.mktemp("array")
    generator = {
        "channel_spread": 0.3,
        "record_samples": 512,
        "position_spread": 0,
        "bath_drift": 0,
    }
    keys = {"instrument": "tes", "generator": generator}
    (config := root / "array.yaml").write_text(yaml.safe_dump(keys))
    for number in NUMBERS:
        pulsegate.generate(
            config, out=root / f"data/run_chan{number}.ljh", records=300, seed=number
        )
    (root / "data/run_experiment_state.txt").write_text(STATES)
    pulsegate.train(config, root / "data", out=root / "designs", jobs=1)
    pulsegate.generate(root / "designs", out=root / "stream.npy", frames=300_000)
    return root


def one_channel(**trigger):
    return tes_design(array={"channels": 1}, trigger=trigger)


def stream_of(*records):
    """After enough baseline to fill the pre-trigger."""
    return np.concatenate([np.full(2048, records[0][0]), *records, np.full(2048, records[0][0])])


def test_a_streams_pulses_come_out_with_their_channel_time_and_energy(array, tmp_path):
    summary = pulsegate.run(array / "designs", array / "stream.npy", out=tmp_path / "a.csv")
    rows, truth = rows_of(tmp_path / "a.csv"), rows_of(array / "stream.labels.csv")
    counts = rows_of(tmp_path / "a.channels.csv")
    assert summary["channels"] == 3 and summary["good_fraction"] > 0.75
    for number, count in zip(NUMBERS, counts, strict=True):
        own = [row for row in rows if int(row["channel"]) == number]
        starts, energies = np.array(
            [(p["frame"], p["energy_ev"]) for p in truth if int(p["channel"]) == number], float
        ).T
        frame, late, height = np.array(
            [
                (r["frame"], r["arrival_samples"], r["height"])
                for r in own
                if r["good"] == r["judged"] == "1" and r["grade"] == "0"
            ],
            float,
        ).T
        nearest = np.abs(starts - frame[:, None]).argmin(1)
        assert np.abs(frame + late + 0.5 - starts[nearest]).max() < 0.2
        curve = np.polynomial.Polynomial.fit(height, energies[nearest], 4)
        assert np.std(curve(height) - energies[nearest]) < 5  # channel 20 rises in 3 samples
        seen = sum(int(count[name]) for name in ("records", "missed", "unfinished"))
        assert int(count["records"]) == len(own) and 0.95 * len(starts) <= seen <= len(starts)
        assert int(count["live_frames"]) == 300_000 - (128 + 18)
        assert float(count["live_time_s"]) == pytest.approx(int(count["live_frames"]) * 7.2e-6)


def test_the_array_core_measures_a_record_as_the_single_core_does(array):
    stream = np.load(array / "stream.npy")
    columns = pulsegate.run(array / "designs", stream.ravel())["columns"]
    for place, number in enumerate(NUMBERS):
        own = (columns["channel"] == number) & (columns["grade"] == 0)
        records = stream[columns["frame"][own, None] - 128 + np.arange(512), place]
        alone = pulsegate.run(array / f"designs/run_chan{number}", records)["columns"]
        for name in ("score", "good", "flags", "height", "arrival_samples", "baseline", "reason"):
            assert np.array_equal(columns[name][own], alone[name])


def test_nothing_is_written_beside_a_pipe(array, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    summary = pulsegate.run(array / "designs", np.load(array / "stream.npy")[:20_000], out=pipe)
    assert os.read(reader, 1 << 16).count(b"\n") == 1 + summary["records"]
    os.close(reader)
    assert list(tmp_path.iterdir()) == [pipe]


@pytest.mark.parametrize("command", [pulsegate.train, pulsegate.compare])
def test_a_stream_is_not_taken_for_records(command, tmp_path):
    with pytest.raises(PulsegateError, match="like an array's stream"):
        command("tes-array", np.zeros((300, 240), np.uint16), out=tmp_path / "result")


def test_a_damaged_first_design_fails_only_its_channel(array, tmp_path):
    designs = shutil.copytree(array / "designs", tmp_path / "designs")
    (designs / "run_chan1" / "config.yaml").write_text("[")
    summary = pulsegate.run(designs, array / "data", out=tmp_path / "tags", jobs=1)
    assert (summary["channels"], summary["failed"]) == (3, 1)


@pytest.mark.slow
def test_threads_give_what_one_core_gives(array, tmp_path):
    design = dispatch.design_for("run", array / "designs")
    own = list(design.channels.values())
    design = replace(design, channels={str(n): own[n % 3] for n in range(32)})
    stream = np.load(array / "stream.npy")[:64_000]
    frames = np.stack([np.roll(stream[:, n % 3], n // 6 * 999) for n in range(32)], axis=1)
    whole, split = FirmwareArray(design), ParallelArray(design, jobs=2)
    for part in np.array_split(frames, 3):
        wanted, got = whole.tag(part), split.tag(part)
        assert len(wanted.flags) > 50 and wanted.fields.keys() == got.fields.keys()
        wanted, got = (t.only(np.lexsort((t["channel"], t["frame"]))) for t in (wanted, got))
        for name in wanted.fields.keys() - {"record"}:
            assert np.array_equal(wanted[name], got[name]), name
    assert split.counters(31).items() <= whole.counters(31).items()


def test_off_files_come_from_a_folder_with_its_states_and_from_a_stream(array, tmp_path):
    pulsegate.run(array / "designs", array / "data", out=tmp_path, format="off", jobs=1)
    assert (tmp_path / "run_experiment_state.txt").read_text() == STATES
    pulsegate.run(array / "designs", array / "stream.npy", out=tmp_path / "live.off")
    columns = pulsegate.run(array / "designs", array / "stream.npy")["columns"]
    for number in NUMBERS:
        header, *_, records = read_off(tmp_path / f"run_chan{number}.off")
        assert (header["ChannelNumberMatchingName"], len(records)) == (number, 300)
        frames = read_off(tmp_path / f"live_chan{number}.off")[-1]["frame"]
        assert np.array_equal(frames, columns["frame"][columns["channel"] == number])


@pytest.mark.parametrize("shape", [(1000, 2), (1000, 8), (1000,)])
def test_a_stream_of_other_frames_is_refused(array, tmp_path, shape):
    with pytest.raises(PulsegateError, match="whole frames of 3 channels"):
        pulsegate.run(array / "designs", saved(tmp_path, np.ones(shape, np.uint16)))


@pytest.mark.parametrize(
    ("other", "message"), [(tes_design().folder, "cannot serve these"), (FORMAT_1, "dense network")]
)
def test_designs_that_cannot_share_a_core_are_named(array, tmp_path, other, message):
    designs = shutil.copytree(array / "designs", tmp_path / "designs")
    shutil.copytree(other, designs / "odd_chan5")
    with pytest.raises(PulsegateError, match=message) as error:
        pulsegate.hls(designs, out=tmp_path / "ip")
    assert "odd_chan5" in str(error.value)


@pytest.mark.slow
def test_the_hardware_does_not_depend_on_the_weights(array, tmp_path):
    designs = shutil.copytree(array / "designs", tmp_path / "designs")
    pulsegate.train("tes", array / "data/run_chan3.ljh", out=designs / "run_chan1")
    first, second = (
        build_core(dispatch.design_for("hls", d)) for d in (array / "designs", designs)
    )
    assert first.definitions == second.definitions and first.design_id == second.design_id
    assert first.facts["channels"] == 3 and first.host_files != second.host_files


@pytest.mark.slow
def test_a_channel_trained_with_others_is_as_one_trained_alone(array, tmp_path):
    pulsegate.train(
        array / "array.yaml", data := array / "data/run_chan3.ljh", out=tmp_path / "alone"
    )
    alone, joint = (
        pulsegate.run(d, data)["columns"] for d in (tmp_path / "alone", array / "designs/run_chan3")
    )
    assert np.mean(alone["good"] == joint["good"]) >= 0.99
    assert np.mean(np.isclose(alone["score"], joint["score"], rtol=0.02)) > 0.5
    assert not list((array / "designs").rglob("drafts"))


@pytest.mark.slow
def test_the_rtl_passes_on_a_folders_designs_and_recordings(array, tmp_path):
    assert pulsegate.sim(array / "designs", array / "data", out=tmp_path)["tests"] == 7


@pytest.mark.slow
def test_the_project_gives_the_same_results_with_the_real_ap_types(array, tmp_path):
    core = build_core(dispatch.design_for("hls", array / "designs"))
    write_hls_project(core, random_stimulus(core, 3), tmp_path)
    assert int(re.search(r"(\d+) beats are right", run_test_bench(tmp_path))[1]) >= 90


@pytest.mark.slow
def test_all_of_240_channels_trigger_on_one_frame_at_their_highest_rate_in_rtl():
    design = tes_design("tes-array", generator={"fault_fraction": 0})
    trial = ArrayTrial(design, [codes for _, codes in channel_records(design, [], None, 1, 0)])
    assert sum(kernel.multipliers for kernel in trial.core.kernels) <= 48
    assert not vitis_advice(trial.core)
    with Harness(trial.core) as rtl:
        trial.weights_load(rtl)
        trial.all_channels_trigger_together_at_their_highest_rate(rtl)
        assert trial.most_on_one_frame == 240 and rtl.driver.get("results_sent") >= 3 * 240


@pytest.mark.slow
def test_a_channel_is_flagged_until_it_is_loaded(array):
    core = build_core(dispatch.design_for("hls", array / "designs"))
    with Harness(core) as rtl:
        rtl.driver.load_weights(channel_load(tes_design(array / "designs/run_chan3")), 1)
        rtl.send("samples", random_stimulus(core, 3).beats("samples"))
        tags = Tags.of(core, rtl.receive("results", 6 * 15).data)
    assert np.array_equal(tags.flags & 64 != 0, tags["channel"] != 1)


@pytest.mark.slow
def test_each_trigger_can_be_used_alone():
    pulse = simulate(1, fault_fraction=0, source="mn-kalpha").codes[0]
    stream = stream_of(pulse, pulse[:1].repeat(3000), pulse)

    def tags(**trigger):
        return FirmwareArray(one_channel(**trigger)).tag(stream)

    assert list(tags()["frame"]) == [2048 + 256, 2048 + 4024 + 256]
    assert not len(tags(edge_sigmas=None).flags) and not len(tags(edge_sigmas=1e5).flags)
    assert tags(edge_sigmas=None, level_code=6200).good.tolist() == [True, True]
    assert not len(tags(edge_sigmas=None, level_code=60_000).flags)
    noise = tags(edge_sigmas=None, auto_samples=100)
    assert set(np.diff(noise["frame"])) == {1023 + 100} and np.all(noise.flags & 16)
    assert list(tags(auto_samples=3500).flags) == [0, 0]


def test_pulses_that_go_down_trigger_alike():
    codes = simulate(3, fault_fraction=0, bath_drift=0).codes
    stream = stream_of(*codes - codes[:, :1] + 6000)
    up = FirmwareArray(one_channel(level_code=9000)).tag(stream)
    design = tes_design(
        array={"channels": 1}, adc={"polarity": "negative"}, trigger={"level_code": 65535 - 9000}
    )
    down = FirmwareArray(design).tag(~stream)
    assert up.good.sum() >= 2
    assert np.array_equal(down["baseline"][up.good], 65535 - up["baseline"][up.good])
    assert all(np.array_equal(up[name], down[name]) for name in ("frame", "score", "height"))


def test_a_folder_too_large_for_the_default_part_gets_the_k26(caplog):
    design = tes_design()
    many = replace(design, channels={str(n): design for n in range(240)})
    assert on_part(many, None).config.target.part.startswith("xck26") and "xck26" in caplog.text
    assert on_part(many, "xczu7ev").config.target.part == "xczu7ev"
    assert on_part(design, None).config.target == design.config.target


@pytest.mark.slow
def test_a_short_soak_of_an_array_passes(array):
    totals = pulsegate.sim(array / "designs", soak=300_000)
    assert totals["sent"] > 0 and totals["loads"] >= 3

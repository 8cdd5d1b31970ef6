import csv
import importlib
import os
import subprocess
import sys
from pathlib import Path

import distributed
import joblib
import psutil
import pytest

import pulsegate
from pulsegate.batch import channel_files, process_array, workers
from pulsegate.designs import BaseConfig, Design, save_design
from pulsegate.errors import PulsegateError
from pulsegate.files.output import atomic_file, atomic_folder
from pulsegate.files.recordings import open_recording
from pulsegate.instruments import open_design
from support.waveform_files import ljh_bytes, pulses, saved

CONFIG = BaseConfig(instrument="tes")


def load(name):
    return Design(name, CONFIG, learned={"name": name})


def count_records(design, file, out):
    with atomic_file(out) as temporary:
        records = len(open_recording(file).samples)
        temporary.write_text(str(records))
    return {"records": records}


def train(design, file, out):
    with atomic_folder(out, "train") as temporary:
        save_design(temporary, CONFIG, {}, {})


def use_design(design, file, out):
    return {"design": Path(design).name}


def array(folder, run="run1", channels=(1, 2, 10)):
    folder.mkdir(exist_ok=True)
    for channel in channels:
        saved(folder, f"{run}_chan{channel}.ljh", ljh_bytes(pulses(channel)))
    return folder


def run(folder, out, call=count_records, design="any", **keys):
    keys = {"command": "run", "suffix": ".csv", "jobs": 1} | keys
    summary = process_array(call, design, folder, out, load=load, **keys)
    with Path(summary["overview"]).open(newline="") as file:
        return summary, list(csv.DictReader(file))


def test_noise_and_other_files_are_left_out_and_channels_sort_by_number(tmp_path):
    array(tmp_path)
    for name in (
        "run1_chan1.noi",
        "run1_noise_chan2.ljh",
        "._run1_chan1.ljh",
        "state.txt",
        "a.off",
    ):
        saved(tmp_path, name, "x")
    assert [file.stem for file in channel_files(tmp_path)] == [f"run1_chan{n}" for n in (1, 2, 10)]
    (tmp_path / "empty").mkdir()
    with pytest.raises(PulsegateError, match="no pulse files"):
        channel_files(tmp_path / "empty")


def test_a_bad_channel_is_reported_and_the_rest_are_done(tmp_path):
    folder = array(tmp_path / "my data")
    saved(folder, "=run1_chan3.ljh", "not LJH")
    saved(folder, "run1_chan4.ljh", ljh_bytes(pulses(5))[:-3])
    summary, rows = run(folder, tmp_path / "out")
    assert (summary["channels"], summary["failed"], summary["passed"]) == (5, 1, False)
    assert [row["records"] for row in rows] == ["1", "2", "", "4", "10"]
    assert rows[2]["file"] == "'=run1_chan3.ljh" and "not an LJH file" in rows[2]["error"]
    assert [("cut off" in row["notes"]) for row in rows] == [False, False, False, True, False]
    assert (tmp_path / "out" / "run1_chan10.csv").read_text() == "10"


@pytest.mark.parametrize("stem", ["é" * 122, 'a "b"\n$(c)', os.fsdecode(b"\xff")], ids=len)
def test_any_name_will_do(tmp_path, stem):
    folder = array(tmp_path / "data", stem, [2])
    assert [run(folder, tmp_path / "out")[0]["reused"] for _ in range(2)] == [0, 1]
    assert (tmp_path / "out" / f"{stem}_chan2.csv").read_text() == "2"


def test_it_resumes_after_an_interrupt(tmp_path):
    def interrupted(design, file, out):
        if "chan10" in file.name:
            raise KeyboardInterrupt
        return count_records(design, file, out)

    with pytest.raises(KeyboardInterrupt):
        run(array(tmp_path / "data"), tmp_path / "out", interrupted)
    summary, rows = run(tmp_path / "data", tmp_path / "out")
    assert summary["reused"] == 2 and [row["records"] for row in rows] == ["1", "2", "10"]


def test_only_what_changed_is_redone(tmp_path):
    folder, out = array(tmp_path / "data"), tmp_path / "out"
    assert [run(folder, out)[0]["reused"] for _ in range(2)] == [0, 3]
    saved(folder, "run1_chan1.ljh", ljh_bytes(pulses(6)))
    (out / "run1_chan2.csv").unlink()
    summary, rows = run(folder, out)
    assert summary["reused"] == 1 and rows[0]["records"] == "6"
    assert run(folder, out, options={"seed": 1})[0]["reused"] == 0
    assert run(folder, out, design="other", options={"seed": 1})[0]["reused"] == 0


def test_a_folder_of_copies_is_a_result_and_a_library_is_an_input(tmp_path):
    def copying(design, file, out):
        return count_records(design, file, tmp_path / "good" / file.name)

    folder, library = array(tmp_path / "data"), saved(tmp_path, "library.csv", "one")
    keys = {"options": {"good": tmp_path / "good", "library": library}, "copies": tmp_path / "good"}

    def reused():
        return run(folder, tmp_path / "out", copying, **keys)[0]["reused"]

    assert [reused(), reused()] == [0, 3]
    (tmp_path / "good" / "run1_chan2.ljh").unlink()
    assert reused() == 2
    library.write_text("two")
    assert reused() == 0


def test_a_replaced_model_file_is_a_new_design(tmp_path):
    def reused(weights):
        model = saved(tmp_path, "own.keras", weights)
        keys = {"command": "run", "load": open_design, "jobs": 1}
        return process_array(use_design, model, folder, tmp_path / "out", **keys)["reused"]

    folder = array(tmp_path / "data")
    assert [reused("one"), reused("one"), reused("two")] == [0, 3, 0]


def test_results_go_beside_the_data_only_if_they_cannot_become_channels(tmp_path):
    folder = array(tmp_path / "ljh")
    assert [run(folder, folder)[0]["channels"] for _ in range(2)] == [3, 3]
    saved(tmp_path, "a_chan1.u16", pulses().tobytes())
    with pytest.raises(PulsegateError, match="would be taken for channels"):
        run(tmp_path, tmp_path)


def test_threads_of_one_process_take_a_channel_at_a_time(tmp_path):
    def looking(design, file, out):
        return {"alone": workers._ONE_AT_A_TIME.locked()}

    with joblib.parallel_config(backend="threading"):
        _, rows = run(array(tmp_path / "data"), tmp_path / "out", looking, jobs=3)
    assert [row["alone"] for row in rows] == ["True"] * 3


def test_each_channel_gets_the_design_trained_on_its_own_number(tmp_path):
    designs = tmp_path / "designs"
    run(array(tmp_path / "monday"), designs, train, command="train", suffix="")
    later = array(tmp_path / "tuesday", "run2", (1, 10, 11))
    summary, rows = run(later, tmp_path / "out", use_design, designs)
    assert [row["design"] for row in rows] == ["run1_chan1", "run1_chan10", ""]
    assert summary["failed"] == 1 and "no trained design for run2_chan11" in rows[2]["error"]
    run(array(tmp_path / "monday", "run0", [1]), designs, train, command="train", suffix="")
    assert "several designs" in run(later, tmp_path / "out", use_design, designs)[1][0]["error"]


def test_an_array_gives_what_its_files_give_one_by_one(tmp_path):
    folder, out = tmp_path / "my data", tmp_path / "tags"
    for channel in (1, 2):
        pulsegate.generate("tes", out=folder / f"a_chan{channel}.ljh", records=20, seed=channel)
    saved(folder, "a_chan3.ljh", "not LJH")
    for reused in (0, 2):
        summary = pulsegate.run("tes", folder, out=out, good_records=tmp_path / "good", jobs=1)
        assert (summary["failed"], summary["reused"]) == (1, reused)
    alone = pulsegate.run("tes", folder / "a_chan2.ljh", out=tmp_path / "alone.csv")
    assert (out / "a_chan2.csv").read_text() == (tmp_path / "alone.csv").read_text()
    assert len(open_recording(tmp_path / "good" / "a_chan2.ljh").samples) == alone["good"]


def test_a_channel_that_kills_its_process_fails_alone(tmp_path):
    def crashing(design, file, out):
        if "chan2" in file.name:
            os._exit(1)
        return {"process": os.getpid()}

    _, rows = run(array(tmp_path / "data"), tmp_path / "out", crashing, jobs=2)
    assert [row["status"] for row in rows] == ["done", "failed", "done"]
    assert "process died" in rows[1]["error"] and rows[0]["process"] != str(os.getpid())


@pytest.fixture
def cluster():
    with distributed.LocalCluster(
        n_workers=2, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster


def test_the_same_call_runs_on_a_dask_cluster(tmp_path, cluster):
    def on_worker(design, file, out):
        return {**count_records(design, file, out), "worker": distributed.get_worker().address}

    folder, address = array(tmp_path / "data"), cluster.scheduler_address
    _, by_address = run(folder, tmp_path / "a", on_worker, jobs=None, scheduler=address)
    with distributed.Client(cluster), joblib.parallel_config(backend="dask"):
        _, by_context = run(folder, tmp_path / "b", on_worker, jobs=None)
    for rows in (by_address, by_context):
        assert [row["records"] for row in rows] == ["1", "2", "10"]
        assert all(row["worker"].startswith("tcp://127.0.0.1") for row in rows)


def test_a_cluster_that_cannot_take_the_work_is_an_error(tmp_path, cluster):
    class Uninstalled:
        def __reduce__(self):
            return importlib.import_module, ("not_on_the_cluster",)

    folder, address = array(tmp_path / "data"), cluster.scheduler_address
    with pytest.raises(PulsegateError, match=r"the cluster failed .*not_on_the_cluster"):
        run(folder, tmp_path / "out", Uninstalled(), scheduler=address)


@pytest.mark.parametrize(("command", "suffix"), [("run", ".csv"), ("train", "")])
def test_a_failed_channels_earlier_result_is_set_aside(tmp_path, command, suffix):
    def call(design, file, out):
        open_recording(file)
        return (train if command == "train" else count_records)(design, file, out)

    folder, out = array(tmp_path / "data"), tmp_path / "out"
    run(folder, out, call, command=command, suffix=suffix)
    saved(folder, "run1_chan2.ljh", "not LJH")
    _, rows = run(folder, out, call, command=command, suffix=suffix)
    assert "earlier result is now in stale/" in rows[1]["error"]
    assert sorted(path.stem for path in out.glob("run1*")) == ["run1_chan1", "run1_chan10"]
    kept = out / "stale" / f"run1_chan2{suffix}"
    assert kept.read_text() == "2" if suffix else (kept / "trained.json").exists()


def test_a_result_that_the_user_edited_stays(tmp_path):
    folder, out = array(tmp_path / "data"), tmp_path / "out"
    run(folder, out)
    (out / "run1_chan2.csv").write_text("mine")
    assert run(folder, out)[0]["failed"] == 1 and (out / "run1_chan2.csv").read_text() == "mine"


def test_workers_end_with_a_killed_parent(tmp_path):
    script = """if True:
        import os, sys, time
        from pulsegate.batch import process_array
        from pulsegate.designs import BaseConfig, Design

        def call(design, file, out):
            print(os.getpid(), file=sys.__stdout__, flush=True)
            time.sleep(600)

        load = lambda name: Design(name, BaseConfig(instrument="tes"))
        process_array(call, "any", "data", "out", command="run", load=load, jobs=2)
    """
    array(tmp_path / "data")
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=-1) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        parent.communicate(timeout=60)  # the pipe closes when the last of them has gone
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE

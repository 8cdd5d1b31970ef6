import resource

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.files.off import OffModel, channel_files
from pulsegate.files.output import Checkpoints
from support.off import read_off


def write(out, numbers, fail=False):
    models = [OffModel(np.eye(3, 4), np.eye(4, 3), "", 1, 1e-6, n) for n in numbers]
    with channel_files(out, models, []) as add:
        for place, model in enumerate(models):
            one = np.array([model.channel])
            figures = dict.fromkeys(("pretrigger_mean", "pretrigger_delta", "residual_rms"), one)
            add(place, model.records(one, one, coefficients=np.ones((1, 3)), **figures))
        if fail:
            raise PulsegateError("stopped")


def names(folder):
    return sorted(file.name for file in folder.glob("[!.]*"))


def test_1023_channels_are_written_with_few_files_open(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        write(tmp_path / "run.off", range(1023))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(names(tmp_path)) == 1023
    assert read_off(tmp_path / "run_chan1022.off")[-1]["frame"].tolist() == [1022]


def test_an_earlier_runs_channels_go_only_when_the_new_run_is_whole(tmp_path):
    write(tmp_path / "run[1].off", [1, 2, 3])
    write(tmp_path / "run[1]_b.off", [3])
    before = names(tmp_path)
    with pytest.raises(PulsegateError, match="stopped"):
        write(tmp_path / "run[1].off", [2, 4], fail=True)
    assert names(tmp_path) == before
    write(tmp_path / "run[1].off", [2, 4])
    assert names(tmp_path) == ["run[1]_b_chan3.off", "run[1]_chan2.off", "run[1]_chan4.off"]


def test_a_users_file_that_would_pass_for_a_channel_is_refused(tmp_path):
    (tmp_path / "run_chan9.off").write_text("from Dastard")
    with pytest.raises(PulsegateError, match=r"run_chan9\.off exists"):
        write(tmp_path / "run.off", [1])
    assert names(tmp_path) == ["run_chan9.off"]


def test_a_measurement_moves_the_earlier_channels_aside(tmp_path):
    write(tmp_path / "run.off", [1, 2])
    with Checkpoints():
        write(tmp_path / "run.off", [2])
    [earlier] = tmp_path.glob("before-*")
    assert names(tmp_path) == [earlier.name, "run_chan2.off"]
    assert names(earlier) == ["run_chan1.off", "run_chan2.off"]

import resource
import signal
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.files.output import Checkpoints, checkpoints
from pulsegate.files.results import result_table
from pulsegate.files.spectra import Spectrum, read_spectrum, write_spectra

FRAME = Spectrum(np.ones(64), 3 * np.arange(65.0), 1.0, 2.0)


@pytest.fixture(autouse=True, params=["copied whole", "extended"])
def every_reach_saves(request, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL_S", 0)
    if request.param == "extended":
        monkeypatch.setattr(checkpoints, "_COPIED_WHOLE_BYTES", 0)


def frames(saving, count, after=lambda taken: None):
    for taken in range(1, count + 1):
        yield FRAME
        saving.reach()
        saving._saving.exception()  # waits for the disk
        after(taken)


def frames_in(path):
    if path.suffix == ".n42":
        ElementTree.parse(path)
    if path.suffix == ".csv":
        return np.loadtxt(path, delimiter=",", skiprows=1)[:, 2].sum() / 64
    return read_spectrum(path).counts.sum() / 64


@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize("name", ["s.csv", "s.n42", "s.spe"])
def test_each_checkpoint_is_whole_and_the_end_is_that_of_a_plain_run(tmp_path, name, summed):
    out, seen = tmp_path / name, []
    (dated := tmp_path / "input").touch()
    write_spectra(out, [FRAME] * 3, summed=summed, inputs=[dated])
    plain = {p.relative_to(tmp_path): p.read_bytes() for p in tmp_path.rglob("[sf]*.*")}

    def look(taken):
        rows = len((tmp_path / "s.frames.csv").read_text().splitlines()) - 1
        singly = len(list(tmp_path.glob("s_frames/*.spe")))
        seen.append((frames_in(out), rows, singly if name == "s.spe" and not summed else taken))

    with Checkpoints() as saving:
        write_spectra(out, frames(saving, 3, look), summed=summed, inputs=[dated])
    assert seen == [(n, n, n) for n in (1, 2, 3)]
    for folder in (tmp_path, tmp_path / saving.summary["earlier_files"]):
        assert {path: (folder / path).read_bytes() for path in plain} == plain
    write_spectra(out, [FRAME], summed=summed)  # they are known as ours


@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize("moment", [1, 3])
def test_a_file_that_another_program_writes_is_left_and_so_is_the_result(tmp_path, summed, moment):
    out = tmp_path / "s.n42"
    with Checkpoints() as saving:
        taken = frames(saving, 3, lambda taken: taken == moment and out.write_text("theirs"))
        write_spectra(out, taken, summed=summed)
    assert out.read_text() == "theirs"
    assert saving.summary == {"in_place_of_s.n42": str(tmp_path / "s-1.n42")}
    assert frames_in(tmp_path / "s-1.n42") == 3


@contextmanager
def room_for(size):
    """No file of this process can grow past it."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_under_one_file_leaves_whole_results_in_all(tmp_path):
    rows = {"number": np.full(200_000, 10**18)}  # 4 MB, which no log of the tests reaches
    with (
        room_for(10_000_002),
        pytest.raises(PulsegateError, match="cannot write"),
        Checkpoints() as saving,
        result_table(tmp_path / "events.csv", []) as table,
    ):
        write_spectra(tmp_path / "s.n42", frames(saving, 9, lambda _: table.add(rows)))
    assert frames_in(tmp_path / "s.n42") == 3
    assert (tmp_path / "events.csv").read_text() == "number\n" + f"{10**18}\n" * 400_000


def test_a_run_with_no_result_and_a_foreign_file_change_nothing(tmp_path):
    write_spectra(tmp_path / "s.csv", [FRAME])
    (tmp_path / "theirs.csv").write_text("precious")
    before = {path: path.read_text() for path in tmp_path.iterdir()}
    for name, cause in [("s.csv", "no spectrum"), ("theirs.csv", "was not written by")]:
        with pytest.raises(PulsegateError, match=cause), Checkpoints():
            write_spectra(tmp_path / name, [])
    assert {path: path.read_text() for path in tmp_path.iterdir()} == before

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pulsegate.errors import PulsegateError
from pulsegate.files.output import atomic_file, atomic_folder, work_folder


def write_file(path, text, **options):
    with atomic_file(path, **options) as temporary:
        temporary.write_text(text)


def write_folder(path, files, command="hls", **options):
    with atomic_folder(path, command, **options) as temporary:
        for name, text in files.items():
            (temporary / name).parent.mkdir(parents=True, exist_ok=True)
            (temporary / name).write_text(text)


def contents(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_text()
        for file in folder.rglob("*")
        if file.is_file() and not file.name.endswith(".pulsegate-files")
    }


@pytest.fixture(params=["extended attributes", "none"])
def any_file_system(request, monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    if request.param == "none":
        monkeypatch.setattr(os, "setxattr", unsupported)


@pytest.mark.usefixtures("any_file_system")
def test_a_file_replaces_its_earlier_self_and_an_empty_one(tmp_path):
    (tmp_path / "r.csv").touch()
    for text in ("one", "two", "three"):
        write_file(tmp_path / "r.csv", text)
        assert contents(tmp_path) == {"r.csv": text}


@pytest.mark.usefixtures("any_file_system")
def test_foreign_and_edited_files_are_refused_before_the_work(tmp_path):
    (tmp_path / "theirs.csv").write_text("precious")
    write_file(tmp_path / "edited.csv", "ours")
    (tmp_path / "edited.csv").write_text("Ours")
    for name, cause in [("theirs.csv", "not written by"), ("edited.csv", "has changed")]:
        with pytest.raises(PulsegateError, match=cause), atomic_file(tmp_path / name):
            pytest.fail("the work began")
    assert contents(tmp_path) == {"theirs.csv": "precious", "edited.csv": "Ours"}


def test_an_edit_deep_inside_a_large_result_is_noticed(tmp_path):
    write_file(tmp_path / "r.csv", "1" * 20_000_000)
    with (tmp_path / "r.csv").open("r+b") as file:
        file.seek(10_000_000)
        file.write(b"0")
    with pytest.raises(PulsegateError, match="has changed"):
        write_file(tmp_path / "r.csv", "new")


def test_an_input_is_refused_even_if_ours_and_behind_a_link(tmp_path):
    write_file(tmp_path / "data.ljh", "generated")
    (tmp_path / "link").symlink_to("data.ljh")
    with pytest.raises(PulsegateError, match="also an input"):
        write_file(tmp_path / "link", "scores", inputs=[tmp_path / "data.ljh"])


def test_a_private_result_stays_private(tmp_path):
    write_file(tmp_path / "r.csv", "old")
    (tmp_path / "r.csv").chmod(0o600)
    write_file(tmp_path / "r.csv", "new")
    assert (tmp_path / "r.csv").stat().st_mode & 0o777 == 0o600


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("real.csv")
    write_file(tmp_path / "link", "result")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real.csv").read_text() == "result"


def test_a_pipe_is_filled_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_file(tmp_path / "pipe", "result")
    assert os.read(reader, 100) == b"result"
    os.close(reader)


def test_an_open_descriptor_is_added_to(tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("earlier", file=log, flush=True)
        write_file(f"/dev/fd/{log.fileno()}", "result")
    assert contents(tmp_path) == {"log": "earlier\nresult"}


def test_impossible_destinations_are_named(tmp_path):
    (tmp_path / "file").write_text("x")
    with pytest.raises(PulsegateError, match="is a folder"):
        write_file(tmp_path, "x")
    with pytest.raises(PulsegateError, match="cannot write"):
        write_file(tmp_path / "file" / "r.csv", "x")
    with pytest.raises(PulsegateError, match="is a file"):
        write_folder(tmp_path / "file", {"a": "x"})


def test_an_interrupt_leaves_the_earlier_result_and_no_new_folder(tmp_path):
    write_folder(tmp_path, {"a": "old"})
    for out in (tmp_path, tmp_path / "new" / "deep"):
        with pytest.raises(KeyboardInterrupt), atomic_folder(out, "hls") as temporary:
            (temporary / "a").write_text("half")
            raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": "old"}
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("failing_move", range(1, 7))
def test_an_interrupt_among_the_moves_is_undone(tmp_path, monkeypatch, failing_move):
    old = {"a": "old a", "sub/b": "old b", "stale": "old"}
    write_folder(tmp_path, old)
    moves = iter(range(1, 100))
    replace = Path.replace

    def interrupted(source, destination):
        replace(source, destination)
        if next(moves) == failing_move:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        write_folder(tmp_path, {"a": "new a", "sub/b": "new b"})
    assert contents(tmp_path) == old
    write_folder(tmp_path, {"a": "newer"})
    assert contents(tmp_path) == {"a": "newer"}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))", "PulsegateError: cannot write"),
        (
            "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); spool([[0] * 99])",
            "PulsegateError: cannot write temporary files in /",
        ),
        ("temporary.write_text('half'); os.kill(os.getpid(), 9)", ""),
    ],
)
def test_a_full_disk_or_a_kill_leaves_the_earlier_file(tmp_path, fault, message):
    write_file(tmp_path / "r.csv", "old")
    script = (
        "import os, resource\nfrom pulsegate.files.output import atomic_file\n"
        "from pulsegate.files.spooling import spool\n"
        f"with atomic_file('r.csv') as temporary:\n {fault}\n temporary.write_text('x' * 9999)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode and message in done.stderr.decode()
    assert (tmp_path / "r.csv").read_text() == "old"
    write_file(tmp_path / "r.csv", "new")
    assert contents(tmp_path) == {"r.csv": "new"}


def test_a_folder_drops_only_its_own_stale_files(tmp_path):
    write_folder(tmp_path, {"report.json": "1", "v/old.v": "1", "gone/x": "1", "edited": "1"})
    write_folder(tmp_path, {"index.html": "page"}, "compare")
    (tmp_path / "v" / "mine.v").write_text("mine")
    (tmp_path / "edited").write_text("mine now")
    write_folder(tmp_path, {"report.json": "2", "v/new.v": "2"}, writes=["report.json"])
    assert contents(tmp_path) == {
        "report.json": "2",
        "v/new.v": "2",
        "v/mine.v": "mine",
        "edited": "mine now",
        "index.html": "page",
    }
    assert not (tmp_path / "gone").exists()


def test_a_copied_folder_is_still_ours(tmp_path):
    write_folder(tmp_path / "a", {"x": "1"})
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copyfile)
    write_folder(tmp_path / "b", {"x": "2"})
    assert contents(tmp_path) == {"a/x": "1", "b/x": "2"}


def test_a_file_in_the_way_is_refused_early_or_else_the_work_is_kept(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(PulsegateError, match=r"index\.html exists"):
        write_folder(tmp_path, {"index.html": "page"}, writes=["*.html"])
    assert contents(tmp_path) == {"index.html": "mine"}
    with pytest.raises(PulsegateError, match="The new result is in") as error:
        write_folder(tmp_path, {"index.html": "page"})
    assert (tmp_path / "index.html").read_text() == "mine"
    assert contents(Path(str(error.value).rpartition(" is in ")[2])) == {"index.html": "page"}


def test_a_checkpoint_outlives_an_interrupt_but_not_success(tmp_path):
    out = tmp_path / "design"
    with pytest.raises(KeyboardInterrupt), atomic_folder(out, "train"):
        (work_folder(out, "train") / "checkpoint").write_text("epoch 3")
        raise KeyboardInterrupt
    assert (work_folder(out, "train") / "checkpoint").read_text() == "epoch 3"
    write_folder(out, {"weights": "done"}, "train")
    assert contents(out) == {"weights": "done"}


def test_a_second_writer_is_refused_and_does_not_disturb_the_first(tmp_path):
    with atomic_file(tmp_path / "r.csv") as temporary:
        temporary.write_text("first")
        with pytest.raises(PulsegateError, match="already being written"):
            write_file(tmp_path / "r.csv", "second")
    assert contents(tmp_path) == {"r.csv": "first"}


def test_a_full_disk_that_is_not_the_results_is_named_instead(tmp_path):
    with (
        pytest.raises(PulsegateError, match="cannot write /scratch/a: No space"),
        atomic_file(tmp_path / "r.csv"),
    ):
        raise OSError(errno.ENOSPC, "No space left on device", "/scratch/a")

import errno
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pulsegate.cache import cached
from pulsegate.errors import PulsegateError
from pulsegate.files.output import atomic_file


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PULSEGATE_CACHE", str(tmp_path))


def test_callers_at_once_share_one_build():
    builds = []

    def build(folder):
        builds.append(folder)
        time.sleep(0.2)
        (folder / "result").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        texts = pool.map(lambda _: (cached("k", ["a"], build) / "result").read_text(), range(4))
    assert list(texts) == ["whole"] * 4
    assert len(builds) == 1


def test_a_failed_build_is_not_kept():
    def fail(folder):
        (folder / "half").touch()
        raise OSError

    with pytest.raises(OSError):
        cached("k", ["a"], fail)
    assert not (cached("k", ["a"], lambda folder: None) / "half").exists()


def test_the_key_is_a_files_content(tmp_path):
    file, folders = tmp_path / "source", []
    for text in ("one", "two", "one"):
        file.write_text(text)
        folders.append(cached("k", [file], lambda folder: None))
    assert folders[0] == folders[2] != folders[1]


@pytest.mark.parametrize("damage", ["zeroed", "truncated", "deleted", "checksums emptied"])
def test_a_damaged_entry_is_rebuilt(damage):
    builds, content = [], bytes(range(256)) * 64

    def build(folder):
        builds.append(folder)
        (folder / "lib").mkdir()
        (folder / "lib" / "core.so").write_bytes(content)

    folder = cached("k", ["a"], build)
    library = folder / "lib" / "core.so"
    match damage:
        case "zeroed":
            library.write_bytes(content[:4096] + bytes(4096) + content[8192:])
        case "truncated":
            library.write_bytes(content[:4096])
        case "deleted":
            library.unlink()
        case _:
            (folder / ".checksums").write_bytes(b"")
    for _ in range(2):
        assert (cached("k", ["a"], build) / "lib" / "core.so").read_bytes() == content
    assert len(builds) == 2


def test_an_entry_from_the_first_release_is_kept_and_checked_from_then_on():
    def build(folder):
        (folder / "result").write_text("whole")

    folder = cached("k", ["a"], build)
    (folder / ".checksums").unlink()
    assert cached("k", ["a"], pytest.fail) == folder
    (folder / "result").write_text("holed")
    assert (cached("k", ["a"], build) / "result").read_text() == "whole"


def test_a_full_cache_is_named_and_not_the_result(tmp_path):
    def build(folder):
        raise OSError(errno.ENOSPC, "No space left on device")

    with (
        pytest.raises(PulsegateError, match=f"cannot write the cache {tmp_path}/k .*No space"),
        atomic_file(tmp_path / "r.csv"),
    ):
        cached("k", ["a"], build)

"""A file that another program cuts short while it is mapped."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.files.mapping import watching_mapped_files
from pulsegate.files.output import atomic_file, atomic_folder
from pulsegate.files.recordings import open_recording
from pulsegate.parallel import in_order


@pytest.fixture
def stream(tmp_path):
    np.save(tmp_path / "a.npy", np.ones(1 << 20, np.uint16))
    return tmp_path / "a.npy"


@pytest.mark.parametrize("lost_bytes", [2, 1 << 20])
@pytest.mark.parametrize("folder", [False, True])
def test_it_is_an_error_and_the_earlier_result_stays(stream, tmp_path, lost_bytes, folder):
    def run(cut):
        result = atomic_folder(tmp_path, "run") if folder else atomic_file(tmp_path / "sum")
        with watching_mapped_files(), result as new:
            samples = open_recording(stream).samples
            os.truncate(stream, stream.stat().st_size - cut)
            total = sum(in_order(np.sum, np.split(samples, 16), 4))
            (new / "sum" if folder else new).write_text(str(total))

    run(0)
    with pytest.raises(PulsegateError, match=r"a\.npy was cut short or overwritten"):
        run(lost_bytes)
    assert (tmp_path / "sum").read_text() == str(1 << 20)


def test_reading_stops_though_the_file_is_soon_as_long_again(stream):
    recording, content = open_recording(stream), stream.read_bytes()
    os.truncate(stream, 0)
    recording.samples.sum()
    stream.write_bytes(content)
    with pytest.raises(PulsegateError, match="overwritten while it was being read"):
        recording.codes(slice(10))
    assert open_recording(stream).codes().all()


def test_a_bus_error_elsewhere_is_not_hidden(stream):
    script = f"""
import os, resource, numpy
from pulsegate.files.recordings import open_recording
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
ours, theirs = open_recording({str(stream)!r}), numpy.load({str(stream)!r}, mmap_mode="r")
os.truncate({str(stream)!r}, 0)
theirs.sum()
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == -signal.SIGBUS

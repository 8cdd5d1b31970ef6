"""Damaged files read or give a PulsegateError. PULSEGATE_FUZZ=20000 makes a long run of it."""

import io
import os
import random
from contextlib import suppress

import numpy as np
import pytest

from pulsegate import info
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from support import waveform_files as files

RECORDS = files.pulses(3, 20)
PIECES = [b"\xff" * 4, b"\0", b"\n", b"\n\n", b",", b";", b".", b'"', b"-", b" ", b"nan", b"1e308"]
PIECES += [b"9" * 30, b"#", b":", b"e", b"\t"]


def npy_bytes():
    content = io.BytesIO()
    np.save(content, RECORDS.astype("f4"))
    return content.getvalue()


SEEDS = {
    "a.ljh": files.ljh_bytes(RECORDS, "2.1.0"),
    "a.npy": npy_bytes(),
    "wave0.dat": files.wavedump_bytes(RECORDS),
    "wave0.txt": files.wavedump_text(RECORDS).encode(),
    "list.bin": files.compass_bytes(RECORDS),
    "a.wav": files.wav_bytes(RECORDS.reshape(-1, 1)),
    "segments.bin": files.redpitaya_bytes(RECORDS.astype("i2").reshape(3, 2, 10)),
    "blocks.bin": files.redpitaya_bytes(RECORDS.astype("i2").reshape(3, 2, 10), 48),
    "list.csv": files.compass_text(RECORDS).encode(),
    "scope.csv": b"Model,X\nTime;CH1\n(ms);(V)\n0,1;1,25\n0,2;-3,5\n0,3;4\n0,1;2\n0,2;2\n0,3;1,5\n",
    "column.txt": b"256,067\n250,5\n\n253\n1,5\n",
    "spectrum.csv": b'energy_kev,counts\n0.5,"1,234"\n1.5,7\n2.5,0\n3.5,12\n',
}


def damaged(content, rng):
    data = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(min(len(data), rng.choice([40, 200, 10**6])) + 1)
        piece = rng.choice([*PIECES, rng.randbytes(1), b"", data[rng.randrange(at + 1) : at]])
        data[at : at + rng.choice([0, 1, len(piece), len(piece), 12, 10**6])] = piece
    return bytes(data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SEEDS)
def test_damage_never_crashes_a_reader(tmp_path, name):
    rng = random.Random(name)
    read = 0
    for _ in range(int(os.environ.get("PULSEGATE_FUZZ", 300))):
        with suppress(PulsegateError):
            channel = 1 if name in ("segments.bin", "blocks.bin") else None
            facts = info(files.saved(tmp_path, name, damaged(SEEDS[name], rng)), channel=channel)
            assert facts["kind"] == "spectrum" or facts["minimum"] <= facts["maximum"]
            read += 1
    assert read, "no damaged file got past the header, so the test shows little"


@pytest.mark.parametrize(
    "name", ["a.ljh", "a.npy", "wave0.dat", "wave0.txt", "list.bin", "list.csv"]
)
def test_a_file_cut_anywhere_gives_only_true_records(tmp_path, name):
    counts = set()
    for size in range(len(SEEDS[name]) + 1):
        with suppress(PulsegateError):
            samples = open_recording(files.saved(tmp_path, name, SEEDS[name][:size])).samples
            if name == "list.csv" and size < SEEDS[name].index(b"\n0;0;1"):
                continue  # one short line is a short record, for all that can be known
            assert np.array_equal(samples, RECORDS[: len(samples)]), size
            counts.add(len(samples))
    assert counts == {1, 2, 3}

"""CAEN's WaveDump and CoMPASS."""

import struct

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from support.waveform_files import (
    compass_bytes,
    compass_text,
    pulses,
    saved,
    wavedump_bytes,
    wavedump_text,
)

RECORDS = pulses()
CHANNELS = [0, 3, 3, 0, 3]
FILES = {
    "renamed.dat": wavedump_bytes(RECORDS),
    "wave2.txt": wavedump_text(RECORDS),
    "windows.txt": "\ufeff" + wavedump_text(RECORDS).upper().replace("\n", "\r\n"),
    "list.BIN": compass_bytes(RECORDS),
    "calibrated.BIN": compass_bytes(RECORDS, flags=0xF),
    "bare.BIN": compass_bytes(RECORDS, flags=0x8),
    "version1.bin": b"".join(
        struct.pack("<HHQHHII", 0, 1, 99, 16, 5, 0, 40) + record.tobytes() for record in RECORDS
    ),
    "list.csv": compass_text(RECORDS),
}


@pytest.mark.parametrize("name", FILES)
def test_records_stay_records_and_a_cut_keeps_the_whole_ones(tmp_path, name):
    recording = open_recording(saved(tmp_path, name, FILES[name]))
    assert np.array_equal(recording.samples, RECORDS) and not recording.notes
    assert recording.samples.dtype.kind in "iu"
    recording = open_recording(saved(tmp_path, name, FILES[name][:-30]))
    assert np.array_equal(recording.samples, RECORDS[:4]) and "cut off" in recording.notes[0]


@pytest.mark.parametrize("make", [wavedump_bytes, compass_bytes, compass_text])
def test_interleaved_channels(tmp_path, make):
    path = saved(tmp_path, "a", make(RECORDS, CHANNELS))
    assert np.array_equal(open_recording(path, 3).samples, RECORDS[[1, 2, 4]])
    with pytest.raises(PulsegateError, match="--channel: 0, 3"):
        open_recording(path)
    with pytest.raises(PulsegateError, match="no channel 1; its channels are: 0, 3"):
        open_recording(path, 1)


@pytest.mark.parametrize("make", [compass_bytes, compass_text])
def test_compass_timestamps_follow_the_channel(tmp_path, make):
    recording = open_recording(saved(tmp_path, "a", make(RECORDS, CHANNELS)), 3)
    assert recording.timestamps_s == pytest.approx([0.001, 0.002, 0.004])


def test_two_boards_channels_are_not_mixed(tmp_path):
    path = saved(tmp_path, "a.bin", compass_bytes(RECORDS, boards=[0, 1, 0, 1, 1]))
    assert np.array_equal(open_recording(path, "1:0").samples, RECORDS[[1, 3, 4]])


@pytest.mark.parametrize(("dtype", "extra_words"), [("<f4", 0), ("<f4", 2), ("<u2", 0)])
def test_the_x742_saves_floats(tmp_path, dtype, extra_words):
    records = pulses(3, 1024 if dtype == "<f4" else 2048)
    path = saved(tmp_path, "wave_0.dat", wavedump_bytes(records, None, dtype, extra_words))
    assert np.array_equal(open_recording(path).samples, records)


@pytest.mark.parametrize(
    ("dtype", "baseline", "length"),
    [
        ("u1", 20, 1000),
        ("u1", 200, 41),
        ("u1", 0x42, 4096),  # as a float's exponent
        ("<u2", 20, 1000),
        ("<u2", 0x0F0F, 1000),  # both bytes alike
    ],
)
def test_the_samples_tell_an_8_bit_board_from_a_wider_one(tmp_path, dtype, baseline, length):
    noise = np.random.default_rng(0).normal(0, 0.7, (3, length))
    records = np.rint(baseline + (pulses(3, length) - 1000.0) / 70 + noise).astype(dtype)
    path = saved(tmp_path, "wave0.dat", wavedump_bytes(records, None, dtype))
    assert np.array_equal(open_recording(path).samples, records)


def test_wavedump_without_headers_is_not_taken_for_a_stream(tmp_path):
    path = saved(tmp_path, "wave0.txt", "\n".join(map(str, RECORDS.ravel())))
    with pytest.raises(PulsegateError, match="record_samples"):
        open_recording(path)
    with pytest.raises(PulsegateError, match="record_samples"):
        open_recording(saved(tmp_path, "wave0.dat", (RECORDS % 9 + 13736).tobytes()))
    saved(tmp_path, "wave0.txt.yaml", "record_samples: 40")
    assert np.array_equal(open_recording(path).samples, RECORDS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (wavedump_bytes(RECORDS) + wavedump_bytes(pulses(2, 60)), "record 5 claims 144 bytes"),
        (b"\xf0\xff\xff\xff" + wavedump_bytes(RECORDS)[4:], "claims records of"),
        (wavedump_bytes(RECORDS * 0), "too flat to tell 8 bits from 16"),
        (compass_bytes(RECORDS) + compass_bytes(pulses(2, 60))[2:], "record 5 claims 60 samples"),
        (compass_bytes(RECORDS).replace(b"\1(\0\0\0", b"\1\xff\xff\xff\xff"), "claims records of"),
        (compass_bytes(RECORDS, flags=5), "without waveforms"),
        ("BOARD;CHANNEL;TIMETAG;ENERGY\n0;0;1;2\n0;0;5;7\n", "without waveforms"),
        (wavedump_text(RECORDS).replace(": 40", ": 999999999999"), "claims records of"),
        (wavedump_text([RECORDS[0], RECORDS[1, 1:], RECORDS[2]]), "record 1 has 39 samples"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_refusals(tmp_path, content, cause):
    with pytest.raises(PulsegateError, match=cause):
        open_recording(saved(tmp_path, "wave0.dat", content))


def test_the_x742s_trigger_files_are_wavedumps(tmp_path):
    text = wavedump_text(RECORDS, channel=8).replace("Channel: 8", "Channel: TR_0_0", 1)
    recording = open_recording(saved(tmp_path, "TR_0_0.txt", text))
    assert np.array_equal(recording.samples, RECORDS) and recording.channel == "TR_0_0"
    headless = "".join(f"{sample}\n" for sample in RECORDS.ravel())
    with pytest.raises(PulsegateError, match="would run together"):
        open_recording(saved(tmp_path, "TR_0_1.txt", headless))

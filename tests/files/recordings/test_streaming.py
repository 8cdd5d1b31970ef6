"""WAV, and Red Pitaya's BIN."""

import numpy as np
import pytest
import soundfile

from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from support.waveform_files import pulses, redpitaya_bytes, saved, wav_bytes

STREAMS = pulses(10, 45).reshape(2, -1).astype(np.int16) - 1500
MONO = STREAMS[:1].T
BLOCKS = STREAMS.reshape(2, 5, 45).swapaxes(0, 1)
HEADERS = [20, 80, 112, 144, 48]


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32"])
def test_a_wav_of_any_width_gives_16_bit_codes(tmp_path, container, subtype):
    soundfile.write(tmp_path / "a", STREAMS.T, 192_000, subtype, format=container)
    found = open_recording(tmp_path / "a", "CH2")
    assert np.array_equal(found.samples, STREAMS[1])
    assert (found.sample_period_s, found.notes) == (1 / 192_000, ())


@pytest.mark.parametrize(
    ("content", "samples", "note"),
    [
        (wav_bytes(MONO, after=b"LIST\4\0\0\0INFO"), MONO, None),
        (wav_bytes(MONO / 8192, 4, floats=True), MONO / 8192, None),
        (wav_bytes(MONO, 3, after=b"\0"), MONO / 256, None),
        (wav_bytes((MONO >> 5) + 128, 1, after=b"\0"), (MONO >> 5) + 128, None),
        (wav_bytes(MONO >> 5, 1), MONO >> 5, None),
        (wav_bytes(MONO)[:-51], MONO[:-26], "cut off"),
        (wav_bytes(MONO, stated=0), MONO, "states 0 samples"),
        (wav_bytes(MONO, stated=100), MONO, "states 50 samples"),
    ],
    ids=["tags", "volts", "24 bits", "8 bits", "signed 8 bits", "cut", "not closed", "stale size"],
)
def test_a_wav_as_recorders_leave_it(tmp_path, content, samples, note):
    found = open_recording(saved(tmp_path, "a.wav", content))
    assert np.array_equal(found.samples, samples.ravel())
    assert note in found.notes[0] if note else not found.notes


def test_a_compressed_wav_is_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", MONO, 8000, "ULAW")
    with pytest.raises(PulsegateError, match="U-Law: save it as PCM"):
        open_recording(tmp_path / "a.wav")


@pytest.mark.parametrize("dtype", ["i1", "i2", "f4"])
@pytest.mark.parametrize("header", HEADERS)
def test_red_pitaya_blocks_join_into_a_stream(tmp_path, header, dtype):
    content = redpitaya_bytes(BLOCKS.astype(dtype), header)
    found = open_recording(saved(tmp_path, "a.bin", content), 2)
    assert np.array_equal(found.samples, STREAMS[1].astype(dtype)) and not found.notes
    assert found.sample_period_s == (None if header in (20, 80) else 32e-9)
    cut = open_recording(saved(tmp_path, "b.bin", content[:-30]), 2)
    assert np.array_equal(cut.samples, found.samples[:180]) and "cut off" in cut.notes[0]


@pytest.mark.parametrize("header", HEADERS)
def test_lost_samples_are_never_joined_over(tmp_path, header):
    path = saved(tmp_path, "a.bin", redpitaya_bytes(BLOCKS, header, lost=[3]))
    with pytest.raises(
        PulsegateError, match="77 samples were not recorded, the first near sample 135"
    ):
        open_recording(path, 1)
    saved(tmp_path, "a.bin.yaml", "record_samples: 90")
    records = [STREAMS[0, :90], STREAMS[0, 135:]][: 2 if header == 48 else 1]
    assert np.array_equal(open_recording(path, 1).samples, records)

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import copy_records, open_recording, write_ljh
from support.waveform_files import ljh_bytes, pulses, saved

RECORDS = pulses()


@pytest.mark.parametrize("newline", ["\n", "\r", "\r\n"])
@pytest.mark.parametrize(("version", "fine_s"), [("2.0.0", 0), ("2.1.0", 40e-6), ("2.2.1", 0)])
def test_every_version_and_line_end(tmp_path, version, fine_s, newline):
    recording = open_recording(saved(tmp_path, "a.ljh", ljh_bytes(RECORDS, version, newline)))
    assert np.array_equal(recording.samples, RECORDS)
    assert recording.timestamps_s == pytest.approx(1000 + np.arange(5) / 4 + fine_s, abs=1e-9)
    assert (recording.sample_period_s, recording.channel, recording.notes) == (4e-6, "7", ())


def test_keys_in_any_case_and_presamples_by_writer(tmp_path):
    shouting = ljh_bytes(RECORDS).replace(b"Total Samples", b"TOTAL SAMPLES")
    assert open_recording(saved(tmp_path, "A.LJH", shouting)).presamples == 7
    dastard = ljh_bytes(RECORDS, software="DASTARD version 0.2")
    assert open_recording(saved(tmp_path, "b.ljh", dastard)).presamples == 4


def test_a_cut_off_file_yields_its_whole_records_and_says_so(tmp_path, caplog):
    recording = open_recording(saved(tmp_path, "a.ljh", ljh_bytes(RECORDS)[:-1]))
    assert np.array_equal(recording.samples, RECORDS[:4])
    assert "a.ljh: the file is cut off mid-record; its 4 whole records" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"1\n2\n3\n", "not an LJH file"),
        (ljh_bytes(RECORDS)[:90], "no `#End of Header`"),
        (ljh_bytes(RECORDS[:0]), "only a header"),
        (ljh_bytes(RECORDS, "3.0.0"), "version is 3.0.0"),
        (ljh_bytes(RECORDS, Total_Samples=10**15), "claims records of 1000000000000000"),
        (ljh_bytes(RECORDS, Total_Samples=10**8), "no whole records"),
        (ljh_bytes(RECORDS, Total_Samples=-4), "claims records of -4"),
        (ljh_bytes(RECORDS, Total_Samples="many"), "no number for `Total Samples`"),
        (ljh_bytes(RECORDS, Presamples=900), "presamples"),
        (ljh_bytes(RECORDS, Timebase=0), "timebase"),
        (ljh_bytes(RECORDS, Digitized_Word_Size_in_Bytes=4), "2 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_name_and_cause(tmp_path, content, cause):
    with pytest.raises(PulsegateError, match=rf"bad\.ljh: .*{cause}"):
        open_recording(saved(tmp_path, "bad.ljh", content))


def test_what_is_written_in_chunks_reads_back(tmp_path):
    times_s = 1.7e9 + np.arange(5) * 0.123456
    chunks = iter([RECORDS[:2], RECORDS[2:].astype(float)])
    write_ljh(tmp_path / "a.ljh", chunks, presamples=9, sample_period_s=5e-6, timestamps_s=times_s)
    recording = open_recording(tmp_path / "a.ljh")
    assert np.array_equal(recording.samples, RECORDS)
    assert (recording.presamples, recording.sample_period_s) == (9, 5e-6)
    assert recording.timestamps_s == pytest.approx(times_s, abs=1e-6, rel=0)


def test_writing_does_not_wrap(tmp_path):
    with pytest.raises(PulsegateError, match="-1, beyond"):
        write_ljh(tmp_path / "a.ljh", np.full((2, 8), -1), presamples=4, sample_period_s=1e-6)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("version", "size"), [("2.1.0", 86), ("2.2.0", 96)])
def test_kept_records_are_copied_byte_for_byte_under_the_original_header(tmp_path, version, size):
    content = ljh_bytes(RECORDS, version, "\r\n", Operator="Zoë")
    recording = open_recording(saved(tmp_path, "a.ljh", content))
    copy_records(recording, np.array([0, 1, 0, 0, 1]), tmp_path / "good.ljh")
    expected = content[: -5 * size] + content[-4 * size : -3 * size] + content[-size:]
    assert (tmp_path / "good.ljh").read_bytes() == expected


@pytest.mark.parametrize("version", ["2.1.0", "2.2.0"])
def test_joined_or_misaligned_files_are_refused(tmp_path, version):
    records = pulses(30)
    whole = ljh_bytes(records, version)
    with pytest.raises(PulsegateError, match=f"second LJH header begins at byte {len(whole)}"):
        open_recording(saved(tmp_path, "a.ljh", whole + whole))
    with pytest.raises(PulsegateError, match="timestamps are impossible"):
        open_recording(saved(tmp_path, "a.ljh", ljh_bytes(records, version, Total_Samples=39)))


def test_error_channels_are_signed(tmp_path):
    signed = RECORDS.astype(np.int16) - 1000
    for name, keys in [("run_err3.ljh", {}), ("renamed.ljh", {"Channel_name": "err3"})]:
        recording = open_recording(saved(tmp_path, name, ljh_bytes(signed, **keys)))
        assert recording.signed and np.array_equal(recording.codes(signed=True), signed)
    assert not open_recording(saved(tmp_path, "kerr1_chan3.ljh", ljh_bytes(signed))).signed


def test_counters_are_as_stored(tmp_path):
    recording = open_recording(saved(tmp_path, "a.ljh", ljh_bytes(RECORDS, Number_of_rows=30)))
    subframes, posix_us = recording.read_counters(slice(1, 2))
    assert (*subframes, *posix_us, recording.subframes_per_frame) == (10, 1_000_250_000, 30)

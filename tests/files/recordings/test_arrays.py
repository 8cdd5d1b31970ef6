"""NumPy, HDF5 and raw binary, with the sidecar."""

import subprocess
import sys

import h5py
import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from support.waveform_files import pulses, saved

RECORDS = pulses()


def npy(folder, array):
    np.save(folder / "a.npy", array)
    return folder / "a.npy"


def hdf5(folder, datasets, units=None, **options):
    with h5py.File(folder / "a.h5", "w") as file:
        for name, data in datasets.items():
            file.create_dataset(name, data=data, **options)
        for name, unit in (units or {}).items():
            file[name].attrs["units"] = unit
    return folder / "a.h5"


@pytest.mark.parametrize(
    ("array", "channel", "expected"),
    [
        (RECORDS, None, RECORDS),
        (np.asfortranarray(RECORDS.astype(">f4")), None, RECORDS),
        (RECORDS[0], None, RECORDS[0]),
        (RECORDS[0][:, None], None, RECORDS[0]),
        (RECORDS[:2].T, 1, RECORDS[1]),
        (np.stack([RECORDS, RECORDS + 1], axis=1), "1", RECORDS + 1),
        (RECORDS[:, :, None], None, RECORDS),
    ],
)
def test_npy_shapes_are_mapped_not_copied(tmp_path, array, channel, expected):
    samples = open_recording(npy(tmp_path, array), channel).samples
    assert np.array_equal(samples, expected)
    assert not samples.flags.writeable


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((0, 8)), "no samples"),
        (np.zeros((2, 2, 2, 8)), "its shape is"),
        (np.zeros(8, complex), "complex"),
        (np.array([{}]), "object"),
        (np.zeros((4, 3, 8)), "3 channels; choose one with --channel: 0, 1, 2"),
    ],
)
def test_npy_that_is_not_one_channel_of_samples(tmp_path, array, cause):
    with pytest.raises(PulsegateError, match=cause):
        open_recording(npy(tmp_path, array))


def test_npy_cut_off_or_with_an_absurd_header(tmp_path):
    content = npy(tmp_path, RECORDS).read_bytes()
    recording = open_recording(saved(tmp_path, "cut.npy", content[:-9]))
    assert np.array_equal(recording.samples, RECORDS[:4]) and "cut off" in recording.notes[0]
    absurd = content.replace(b"(5, 40), }" + b" " * 12, b"(5000000000000, 40), }")
    with pytest.raises(PulsegateError, match="header claims the shape"):
        open_recording(saved(tmp_path, "absurd.npy", absurd))


@pytest.mark.parametrize("options", [{}, {"compression": "gzip", "chunks": True}])
def test_hdf5_records_are_found_among_their_columns(tmp_path, options):
    datasets = {"run/traces": RECORDS, "run/energy": np.ones(5), "run/timestamp": np.arange(5)}
    recording = open_recording(hdf5(tmp_path, datasets, {"run/timestamp": "ms"}, **options))
    assert np.array_equal(recording.samples, RECORDS)
    assert recording.timestamps_s == pytest.approx(np.arange(5) / 1000)


def test_hdf5_datasets_are_channels(tmp_path):
    path = hdf5(tmp_path, {"ch1/data": RECORDS[0], "ch2/data": RECORDS[1], "time": np.arange(40)})
    for channel in ("/ch2/data", "CH2", 2):
        assert np.array_equal(open_recording(path, channel).samples, RECORDS[1])
    with pytest.raises(PulsegateError, match=r"--channel: ch1/data, ch2/data$"):
        open_recording(path)


def test_lh5_rows_are_chosen_by_their_channel(tmp_path):
    table = {"waveform/values": RECORDS, "waveform/dt": [16] * 5, "channel": [4, 4, 9, 4, 9]}
    datasets = {f"geds/raw/{name}": data for name, data in table.items()}
    path = hdf5(tmp_path, datasets, {"geds/raw/waveform/dt": "ns"})
    for channel in (4, "geds:4"):
        assert np.array_equal(open_recording(path, channel).samples, RECORDS[[0, 1, 3]])
    assert np.array_equal(open_recording(path, "all").samples, RECORDS)
    assert open_recording(path, 9).sample_period_s == pytest.approx(16e-9)
    with pytest.raises(PulsegateError, match="--channel: 4, 9"):
        open_recording(path)


def test_hdf5_that_is_unwritten_cut_off_or_encoded(tmp_path):
    with pytest.raises(PulsegateError, match="never written"):
        open_recording(hdf5(tmp_path, {"x": None}, shape=(10**10, 999), dtype="u2", chunks=True))
    content = hdf5(tmp_path, {"x": RECORDS}).read_bytes()
    with pytest.raises(PulsegateError, match="truncated"):
        open_recording(saved(tmp_path, "cut.h5", content[:-20]))
    with pytest.raises(PulsegateError, match="encoded"):
        open_recording(hdf5(tmp_path, {"w/dt": [16], "w/values/encoded_data": RECORDS[0]}))


def test_raw_by_suffix_is_a_stream(tmp_path):
    recording = open_recording(saved(tmp_path, "a.I16", np.array([-3, 9], "<i2").tobytes() + b"x"))
    assert recording.samples.tolist() == [-3, 9] and "cut off" in recording.notes[0]


def test_raw_asks_for_a_sidecar_and_follows_it(tmp_path):
    both = np.stack([RECORDS, RECORDS + 1], axis=2).astype(">u2")
    path = saved(tmp_path, "a.bin", b"\0" * 10 + b"".join(b"abc" + r.tobytes() for r in both))
    with pytest.raises(PulsegateError, match=r"describe them in a\.bin\.yaml"):
        open_recording(path)
    layout = "dtype: '>u2'\nheader_bytes: 10\nrecord_header_bytes: 3\nrecord_samples: 40\n"
    saved(tmp_path, "a.bin.yaml", layout + "channels: 2\nsample_rate_hz: 1e6\npresamples: 4")
    recording = open_recording(path, 1)
    assert np.array_equal(recording.samples, RECORDS + 1)
    assert (recording.sample_period_s, recording.presamples) == (1e-6, 4)


def test_a_sidecar_cuts_any_stream_into_records_and_turns_volts_into_codes(tmp_path):
    saved(tmp_path, "a.npy.yaml", "record_samples: 40\ncodes_per_unit: 8192")
    recording = open_recording(npy(tmp_path, RECORDS.ravel()[:-1] / 8192))
    assert np.array_equal(recording.codes(), RECORDS[:4]) and "cut off" in recording.notes[0]


def test_a_key_of_raw_binary_is_not_ignored_elsewhere(tmp_path):
    saved(tmp_path, "a.npy.yaml", "channels: 2")
    with pytest.raises(PulsegateError, match="`channels` is for raw binary, and this is NumPy"):
        open_recording(npy(tmp_path, RECORDS.ravel()))


@pytest.mark.parametrize(
    ("sidecar", "cause"),
    [
        ("dtype: words", "not a number type"),
        ("record_length: 4", "record_length"),
        ("record_samples: 99999999999", "record_samples"),
        ("codes_per_unit: 1000", "past 16 bits"),
        ("presamples: 4", "needs records"),
        ("[", "not YAML"),
    ],
)
def test_a_bad_sidecar_is_named(tmp_path, sidecar, cause):
    saved(tmp_path, "a.u16.yaml", sidecar)
    with pytest.raises(PulsegateError, match=cause):
        open_recording(saved(tmp_path, "a.u16", RECORDS.tobytes()))


def appended(folder, *arrays, then=b""):
    with (folder / "a.npy").open("wb") as file:
        for array in arrays:
            np.save(file, array)
        file.write(then)
    return folder / "a.npy"


def test_arrays_appended_to_one_file_are_all_read_or_refused(tmp_path):
    path = appended(tmp_path, RECORDS, RECORDS[:2], RECORDS)
    assert np.array_equal(open_recording(path).samples, np.r_[RECORDS, RECORDS[:2], RECORDS])
    for arrays in ([RECORDS[0], RECORDS[1]], [RECORDS, RECORDS[:, :9]]):
        with pytest.raises(PulsegateError, match="several arrays"):
            open_recording(appended(tmp_path, *arrays))
    with pytest.raises(PulsegateError, match="400 bytes follow the array"):
        open_recording(appended(tmp_path, RECORDS, then=RECORDS.tobytes()))


@pytest.mark.parametrize("mode", ["r", "a"])
def test_hdf5_that_the_caller_has_open(tmp_path, mode):
    path = hdf5(tmp_path, {"records": RECORDS})
    with h5py.File(path, mode) as file:
        if mode == "a":
            file["records"][0, 0] = 7
        assert np.array_equal(open_recording(path).samples, file["records"][()])
        assert file["records"].shape == RECORDS.shape  # still open


def test_lh5_periods_are_understood_and_equal(tmp_path):
    for dt, unit, cause in [([16] * 5, "mus", "`mus` is not"), ([16] * 4 + [8], "ns", "differ")]:
        with pytest.raises(PulsegateError, match=cause):
            open_recording(hdf5(tmp_path, {"w/values": RECORDS, "w/dt": dt}, {"w/dt": unit}))


@pytest.mark.slow
def test_lh5_as_legend_writes_it(tmp_path, monkeypatch):
    import hdf5plugin
    import lgdo
    import lh5
    from lh5.compression import ULEB128ZigZagDiff

    path, ragged = tmp_path / "a.lh5", [list(RECORDS[0]), list(RECORDS[1, :9])]
    for name, values, compression in [
        ("encoded", RECORDS, ULEB128ZigZagDiff()),
        ("zstd", RECORDS, None),
        (
            "vectors",
            lgdo.VectorOfVectors(
                flattened_data=RECORDS.ravel(), cumulative_length=np.arange(1, 6) * 40
            ),
            None,
        ),
        ("ragged", lgdo.VectorOfVectors(ragged), None),
    ]:
        table = lgdo.WaveformTable(values=values, dt=16, dt_units="ns")
        if compression:
            table.values.attrs["compression"] = compression
        lh5.write(table, f"ch7/raw/{name}", path, wo_mode="a", compression=hdf5plugin.Zstd())
    for name in ("encoded", "zstd", "vectors"):
        recording = open_recording(path, name)
        assert np.array_equal(recording.samples, RECORDS)
        assert (recording.format, recording.sample_period_s) == ("LH5", pytest.approx(16e-9))
    with pytest.raises(PulsegateError, match="mixes record lengths"):
        open_recording(path, "ragged")
    script = (
        f"import pulsegate; assert pulsegate.info({str(path)!r}, channel='zstd')['records'] == 5"
    )
    subprocess.run([sys.executable, "-c", script], check=True)  # with no plug-in loaded yet
    monkeypatch.setitem(sys.modules, "lh5", None)
    with pytest.raises(PulsegateError, match=r"pip install 'pulsegate\[lh5\]'"):
        open_recording(path, "encoded")


def test_all_channels_of_a_few_columns_are_the_array_as_it_is(tmp_path):
    frames = RECORDS[:3].T
    assert np.array_equal(open_recording(appended(tmp_path, frames), "all").samples, frames)


def preallocated(folder, shape, chunks, *writes):
    with h5py.File(folder / "a.h5", "w") as file:
        dataset = file.create_dataset("raw", shape, "u2", chunks=chunks)
        for where, values in writes:
            dataset[where] = values
    return folder / "a.h5"


def test_hdf5_rows_that_were_never_written_are_not_data(tmp_path):
    stream = RECORDS.ravel()
    found = open_recording(preallocated(tmp_path, (10**9,), (64,), (np.s_[:200], stream)))
    assert np.array_equal(found.samples, stream) and "only 200 of its" in found.notes[0]
    found = open_recording(preallocated(tmp_path, (99, 40), (2, 16), (np.s_[:5], RECORDS)))
    assert np.array_equal(found.samples, RECORDS)
    holed = preallocated(tmp_path, (640,), (64,), (np.s_[:200], stream), (np.s_[440:], stream))
    with pytest.raises(PulsegateError, match="rows 256 to 319 was never written"):
        open_recording(holed)


@pytest.mark.parametrize("triggered", [False, True])
def test_an_unwritten_hdf5_channel_leaves_the_others_readable(tmp_path, triggered):
    data, where = RECORDS if triggered else RECORDS.ravel(), np.s_[:, 1]
    shapes = ((5, 2, 40), (2, 1, 40)) if triggered else ((200, 2), (64, 1))
    path = preallocated(tmp_path, *shapes, (where, data))
    assert np.array_equal(open_recording(path, 1).samples, data)
    with pytest.raises(PulsegateError, match="never written"):
        open_recording(path, 0)


def test_a_virtual_dataset_needs_its_sources(tmp_path):
    layout = h5py.VirtualLayout(RECORDS.shape, "u2")
    layout[:] = h5py.VirtualSource(hdf5(tmp_path, {"raw": RECORDS}).name, "raw", RECORDS.shape)
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("raw", layout)
    assert np.array_equal(open_recording(tmp_path / "all.h5").samples, RECORDS)
    (tmp_path / "a.h5").unlink()
    with pytest.raises(PulsegateError, match=r"from a\.h5, which is missing"):
        open_recording(tmp_path / "all.h5")


def test_a_sample_rate_that_no_digitizer_has_is_refused(tmp_path):
    saved(tmp_path, "a.npy.yaml", "sample_rate_hz: 1e15")
    with pytest.raises(PulsegateError, match=r"sample_rate_hz: .* less than or equal"):
        open_recording(npy(tmp_path, RECORDS))

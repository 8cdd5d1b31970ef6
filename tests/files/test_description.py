import re

import numpy as np
import pytest

from pulsegate import info
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from support.waveform_files import ljh_bytes, pulses, saved

RECORDS = pulses()


def test_records(tmp_path):
    path = saved(tmp_path, "$a_$_chan3.ljh", ljh_bytes(RECORDS))
    assert info(path, plot=tmp_path / "plot.svg") == {
        "format": "LJH 2.2.0",
        "kind": "triggered records",
        "channel": "3",
        "records": 5,
        "samples_per_record": 40,
        "presamples": 7,
        "sample_period_s": 4e-6,
        "duration_s": 1.0,
        "sample_type": "uint16",
        "minimum": RECORDS.min(),
        "maximum": RECORDS.max(),
    }
    assert "Time from the trigger (µs)" in (tmp_path / "plot.svg").read_text()


def test_a_spectrum_is_told_from_a_stream_by_its_headings(tmp_path):
    numbers = "0.5,3\n1.5,4\n2.5,9\n"
    spectrum = info(saved(tmp_path, "a.csv", "Energy,Counts\n" + numbers), plot=tmp_path / "a.png")
    assert (spectrum["kind"], spectrum["counts"]) == ("spectrum", 16)
    stream = info(saved(tmp_path, "b.csv", "Time,Counts\n" + numbers), plot=tmp_path / "b.png")
    assert (stream["kind"], stream["duration_s"]) == ("continuous stream", 3.0)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("sample", "cause"), [(np.nan, "NaN"), (70000, "70000, beyond")])
def test_every_sample_is_checked(tmp_path, sample, cause):
    np.save(tmp_path / "a.npy", [1, 2, sample])
    with pytest.raises(PulsegateError, match=f"sample 2 is {cause}"):
        info(tmp_path / "a.npy")


def test_paths_that_are_not_files(tmp_path):
    for path, cause in [(tmp_path, "is a folder"), (tmp_path / "absent.ljh", "No such file")]:
        with pytest.raises(PulsegateError, match=cause):
            info(path)


# Of the public files: a channel, the shape and the sample period; or why the file is refused.
PUBLIC_RECORDINGS = {
    "20181018_144325_chan3.noi": (None, (1362, 500), 16e-6),
    "20240405_run0000_chan1.ljh": (None, (438, 2000), 4.8e-6),
    "20240405_run0001_chan1.ljh": (None, (279, 2000), 4.8e-6),
    "partial_header_chan3.ljh": (None, (1, 500), 16e-6),
    "regress_chan1.ljh": (None, (300, 1024), 5.12e-6),
    "regress_chan3.ljh": (None, (1230, 500), 16e-6),
    "regress_dastard_chan1.ljh": (None, (10, 1024), 5.12e-6),
    "regress_noise_chan1.ljh": (None, (300, 1024), 5.12e-6),
    "2011_09_12_A_chan1.ljh": "only a header",
    "20150527_104651_chan85.ljh": "only a header",
    "20180425_B_chan99.ljh": "only a header",
    "wave0.dat": (None, (293, 406), None),
    "wave1.dat": (None, (53, 6006), None),
    "LDQTA_r117_20200110T105115Z_cal_geds_raw.lh5": ("all", (100, 5592), 16e-9),
    "compass_test_data.BIN": ("all", (102, 1000), None),
    "co60_sample.csv": (None, (2, 368), None),
    "waveforms.npy": (1, (561, 1000), None),
    "csi.txt": (None, (1500,), None),
    "csi_pileup.txt": (None, (1500,), None),
    "plastic_scintillator.txt": (None, (124,), None),
    "sipmt.txt": (None, (374,), None),
    "sipmt_pileup.txt": (None, (129,), None),
    "WaveDumpConfig.txt": "no rows of numbers",
    "config.yaml": "no rows of numbers",
    "LICENSE": "no rows of numbers",
}


def test_every_public_recording(data_folder):
    files = [*data_folder.glob("tes/**/*"), *data_folder.glob("waveforms/**/*")]
    assert {file.name for file in files if file.is_file()} == PUBLIC_RECORDINGS.keys()
    for file in filter(lambda file: file.is_file(), files):
        if isinstance(PUBLIC_RECORDINGS[file.name], str):
            with pytest.raises(PulsegateError, match=PUBLIC_RECORDINGS[file.name]):
                info(file)
            continue
        channel, shape, period_s = PUBLIC_RECORDINGS[file.name]
        recording = open_recording(file, channel)
        assert recording.codes(signed=recording.signed).shape == shape, file
        assert recording.sample_period_s == pytest.approx(period_s, abs=0), file
        assert bool(recording.notes) == (file.name in ("wave0.dat", "partial_header_chan3.ljh"))


def test_two_writers_files_of_the_same_pulses_agree(data_folder):
    matter, dastard = (
        open_recording(data_folder / "tes/mass/regression" / name)
        for name in ("regress_chan1.ljh", "regress_dastard_chan1.ljh")
    )
    assert np.array_equal(matter.samples[:10], dastard.samples)
    assert matter.presamples == dastard.presamples == 515


def test_every_public_text_spectrum_has_its_stated_bins_range_and_sum(data_folder):
    pattern = r"\| (spectra/\S+\.csv) .* (\d+) bins, (\S+) to (\S+) keV, sum (\d+)"
    stated = re.findall(pattern, (data_folder / "SOURCES.md").read_text())
    assert len(stated) == len(list(data_folder.glob("spectra/**/*.csv"))) > 0
    for name, *numbers in stated:
        facts = info(data_folder / name)
        read = [facts[key] for key in ("channels", "first_energy_kev", "last_energy_kev", "counts")]
        assert read == pytest.approx(list(map(float, numbers)), abs=0.051), name


def test_every_public_analyser_file(data_folder):
    expected = {  # channels, counts and live time
        "01122014": (4096, 683658, 841.42),
        "1110C_NAA_cave_background": (16384, 1052900, 437817),
        "1110C_NAA_cave_pottery": (16384, 304706, 16543),
        "Alcatraz14": (8192, 132978, 900),
        "Mendocino": (8192, 2279915, 595642),
        "data_am241": (1024, 306058, 613),
    }
    files = sorted(data_folder.glob("spectra/*/original/*"))
    assert len(files) == 9
    for file in files:
        if file.name == "SGM102432.spe":
            assert info(file)["calibration"] == "none"
            continue
        [numbers] = [expected[start] for start in expected if file.name.startswith(start)]
        facts = info(file)
        assert (facts["channels"], facts["counts"], facts["live_time_s"]) == pytest.approx(numbers)

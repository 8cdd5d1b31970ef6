"""Our writers against readers that are not ours: SpecUtils, becquerel and NumPy."""

import weakref
from dataclasses import replace
from importlib.metadata import version
from xml.etree import ElementTree

import numpy as np
import pytest
import SpecUtils

from pulsegate.errors import PulsegateError
from pulsegate.files.spectra import (
    Spectrum,
    frames_table_of,
    read_spectrum,
    spectra_columns,
    write_spectra,
)
from pulsegate.files.spectra.n42 import VARIANCE_REMARK
from support.waveform_files import saved

EDGES_KEV = (np.arange(1025) - 0.5) * 1666 / 1024
COUNTS = np.random.default_rng(0).exponential(0.3, (3, 1024))
COUNTS[:, 407] += 5000


def frames(count=3, edges_kev=EDGES_KEV):
    for i in range(count):
        yield Spectrum(COUNTS[i], edges_kev, 0.2, 0.2048, columns={"isolated": 10 * i})


def measurements(path):
    file = SpecUtils.SpecFile()
    file.loadFile(str(path), SpecUtils.ParserType.Auto)
    return file.measurements()


def test_csv_and_the_table_of_frames(tmp_path):
    write_spectra(tmp_path / "r.csv", frames())
    table = np.genfromtxt(tmp_path / "r.csv", delimiter=",", names=True).reshape(3, 1024)
    assert table.dtype.names == ("frame", "energy_kev", "counts")
    assert table["frame"][:, 0].tolist() == [0, 1, 2]
    assert table["energy_kev"][2] == pytest.approx(np.arange(1024) * 1666 / 1024)
    assert table["counts"] == pytest.approx(COUNTS)
    lines = (tmp_path / "r.frames.csv").read_text().splitlines()
    assert lines[::3] == ["frame,live_time_s,real_time_s,isolated,left_out", "2,0.2,0.2048,20,0"]


@pytest.mark.parametrize("edges_kev", [EDGES_KEV, np.geomspace(10, 3000, 1025)])
def test_n42_holds_each_frame(tmp_path, edges_kev):
    write_spectra(tmp_path / "r.n42", frames(edges_kev=edges_kev))
    for measurement, counts in zip(measurements(tmp_path / "r.n42"), COUNTS, strict=True):
        assert measurement.gammaCounts() == pytest.approx(counts, rel=1e-6)
        assert measurement.channelEnergies() == pytest.approx(edges_kev, rel=1e-6)
        assert [measurement.liveTime(), measurement.realTime()] == pytest.approx([0.2, 0.2048])


def test_n42_has_what_its_schema_requires_in_that_order(tmp_path):
    write_spectra(tmp_path / "r.n42", [Spectrum(COUNTS[0], EDGES_KEV, 4e-10, 4e-10)] * 2)
    root = ElementTree.parse(tmp_path / "r.n42").getroot()
    assert root.tag == "{http://physics.nist.gov/N42/2011/N42}RadInstrumentData"
    measurement = (
        "RadMeasurement MeasurementClassCode StartDateTime RealTimeDuration "
        "Spectrum LiveTimeDuration ChannelData"
    )
    assert " ".join(element.tag.partition("}")[2] for element in root.iter()) == (
        "RadInstrumentData RadInstrumentDataCreatorName RadInstrumentInformation "
        "RadInstrumentManufacturerName RadInstrumentModelName RadInstrumentClassCode "
        "RadInstrumentVersion RadInstrumentComponentName RadInstrumentComponentVersion "
        "RadDetectorInformation RadDetectorCategoryCode RadDetectorKindCode "
        f"EnergyCalibration CoefficientValues {measurement} {measurement}"
    )
    ids = [element.get("id") for element in root.findall(".//*[@id]")]
    assert len(set(ids)) == len(ids) == 7
    assert root.find(".//{*}Spectrum").get("energyCalibrationReference") == ids[2]
    assert len(root.findtext(".//{*}CoefficientValues").split()) == 3
    assert float(root.findtext(".//{*}RealTimeDuration").strip("PTS")) == 4e-10
    assert root.findtext(".//{*}RadInstrumentComponentVersion") == version("pulsegate")


@pytest.mark.parametrize(
    ("spectrum", "cause"),
    [
        (Spectrum(COUNTS[0], EDGES_KEV), "real time above zero"),
        (Spectrum(COUNTS[0], np.geomspace(10, 3000, 1025) - 20, 1, 1), "below 0 keV"),
    ],
)
def test_what_the_n42_schema_forbids_is_not_written(tmp_path, spectrum, cause):
    with pytest.raises(PulsegateError, match=cause):
        write_spectra(tmp_path / "r.n42", [spectrum])
    assert not list(tmp_path.iterdir())


def test_spe_holds_whole_counts_with_the_total_kept(tmp_path):
    write_spectra(tmp_path / "r.spe", frames())
    counts = read_spectrum(tmp_path / "r.spe").counts
    assert not (counts % 1).any() and np.abs(counts - COUNTS.sum(axis=0)).max() <= 1
    assert counts.sum() == round(COUNTS.sum())


@pytest.mark.slow  # importing becquerel compiles it
def test_becquerel_reads_the_counts_times_and_calibration_of_spe(tmp_path):
    from becquerel.parsers import spe

    write_spectra(tmp_path / "r.spe", frames())
    for name, counts, share in [
        ("r", COUNTS.sum(axis=0), 3),
        ("r_frames/frame00001", COUNTS[1], 1),
    ]:
        data, calibration = spe.read(tmp_path / f"{name}.spe")
        assert np.abs(data["counts"] - counts).max() <= 1
        assert data["counts"].sum() == round(counts.sum())
        assert [data["livetime"], data["realtime"]] == pytest.approx([0.2 * share, 0.2048 * share])
        assert calibration(np.arange(1025)) == pytest.approx(EDGES_KEV)


def test_a_shorter_run_leaves_no_stale_frame(tmp_path):
    for count in (3, 1):
        write_spectra(tmp_path / "r.spe", frames(count))
    assert [file.name for file in tmp_path.glob("r_frames/*.spe")] == ["frame00000.spe"]
    write_spectra(tmp_path / "r.spe", frames(), summed=True)
    assert not list(tmp_path.glob("r_frames/*.spe"))


@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize("name", ["r.csv", "r.N42", "r.spe"])
def test_what_we_write_we_read_as_the_sum(tmp_path, name, summed):
    write_spectra(tmp_path / name, frames(), summed=summed)
    spectrum = read_spectrum(tmp_path / name)
    assert spectrum.counts == pytest.approx(COUNTS.sum(axis=0), abs=1 if "spe" in name else 0.01)
    assert spectrum.edges_kev == pytest.approx(EDGES_KEV, abs=1e-3)


def test_a_failing_frame_leaves_the_earlier_files_and_a_bad_path_costs_no_frame(tmp_path):
    def failing():
        yield from frames(1)
        raise PulsegateError("sample 9 is NaN")

    write_spectra(tmp_path / "r.spe", frames())
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    with pytest.raises(PulsegateError, match="NaN"):
        write_spectra(tmp_path / "r.spe", failing())
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before
    for path, cause in [(saved(tmp_path, "mine.csv", "x"), "exists"), (tmp_path / "r.h5", ".n42")]:
        with pytest.raises(PulsegateError, match=cause):
            write_spectra(path, failing())


def estimates(edges_kev=EDGES_KEV):
    """Frames with negative counts and a variance, of which the first is left out."""
    for i, frame in enumerate(frames(edges_kev=edges_kev)):
        yield replace(frame, counts=frame.counts - 0.2, variance=2 * frame.counts, left_out=i == 0)


@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize("edges_kev", [EDGES_KEV, None], ids=["keV", "channels"])
@pytest.mark.parametrize("name", ["r.csv", "r.n42", "r.spe"])
def test_estimates_read_back_without_the_frame_left_out(tmp_path, name, edges_kev, summed):
    write_spectra(tmp_path / name, estimates(edges_kev), summed=summed)
    spectrum = read_spectrum(tmp_path / name, need_calibration=False)
    assert (spectrum.edges_kev is None) == (edges_kev is None)
    counts = (COUNTS[1:] - 0.2).sum(axis=0)
    if name == "r.spe":
        assert spectrum.counts.min() == 0 and spectrum.counts.sum() == round(counts.sum())
        assert np.abs(np.cumsum(spectrum.counts - counts)).max() < 2
        assert "not Poisson" in (tmp_path / name).read_text()
        assert [spectrum.live_time_s, spectrum.real_time_s] == pytest.approx([0.4, 0.6144])
    else:
        assert spectrum.counts == pytest.approx(counts, rel=1e-6, abs=1e-6)
        assert spectrum.variance == pytest.approx(2 * COUNTS[1:].sum(axis=0), rel=1e-4)
    rows = np.genfromtxt(tmp_path / "r.frames.csv", delimiter=",", names=True)
    assert rows[["live_time_s", "left_out"]].tolist() == [(0, 1), (0.2, 0), (0.2, 0)]


@pytest.mark.parametrize(("edges_kev", "axis"), [(EDGES_KEV, "energy_kev"), (None, "channel")])
def test_the_columns_in_memory_are_the_files(tmp_path, edges_kev, axis):
    write_spectra(tmp_path / "r.csv", estimates(edges_kev))
    table = np.genfromtxt(tmp_path / "r.csv", delimiter=",", names=True)
    columns = spectra_columns(estimates(edges_kev))["columns"]
    assert tuple(columns) == table.dtype.names == ("frame", axis, "counts", "sigma")
    assert all(np.allclose(columns[name], table[name], rtol=1e-5) for name in columns)
    assert set(columns["frame"]) == {1, 2}


def test_frames_that_are_all_left_out_give_no_spectrum(tmp_path):
    with pytest.raises(PulsegateError, match="no frame that can be used"):
        write_spectra(tmp_path / "r.csv", [next(estimates())], summed=True)


@pytest.mark.parametrize("order", ["csv n42 spe n42 csv", "n42 spe csv n42", "spe txt spe csv"])
def test_formats_of_one_name_keep_their_own_tables(tmp_path, order):
    latest = {}
    for run, suffix in enumerate(order.split()):
        path = tmp_path / f"r.{suffix}"
        write_spectra(path, [Spectrum(COUNTS[0], EDGES_KEV, 1, 1, columns={"run": run})])
        latest[path] = run
        for result, expected in latest.items():
            table = np.genfromtxt(frames_table_of(result), delimiter=",", names=True)
            assert table["run"] == expected
        if run == 0 or suffix == "csv":
            assert frames_table_of(path).name == "r.frames.csv"


def test_a_sum_in_memory_keeps_no_frame():
    alive = weakref.WeakValueDictionary()

    def many():
        for number in range(50):
            alive[number] = counts = np.ones(1024)
            assert len(alive) <= 3
            yield Spectrum(counts, EDGES_KEV, 0.2, 0.2)

    assert spectra_columns(many(), summed=True)["columns"]["counts"].tolist() == [50] * 1024


@pytest.mark.parametrize(("name", "summed"), [("r.csv", False), ("r.csv", True), ("r.n42", True)])
def test_a_bias_is_in_sigma_and_adds_linearly_over_frames(tmp_path, name, summed):
    flat = np.full(1024, 100.0)
    frame = Spectrum(flat, np.arange(1025.0), 1, 1, variance=flat, bias=flat / 100, sharpened=flat)
    write_spectra(tmp_path / name, [frame] * 4, summed=summed)
    if name.endswith("csv"):
        variance = read_spectrum(tmp_path / name).variance
    else:
        remark = (tmp_path / name).read_text().split(VARIANCE_REMARK)[1].split("<")[0]
        variance = np.array(remark.split(), float)
    # Over the 65 channels that it is common to, it is 1% of their counts.
    assert variance[500] == pytest.approx(400 + (0.01 * 65 * 400) ** 2 / 65, rel=0.005)

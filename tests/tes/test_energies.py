"""Calibration, drift, spectra and true rates."""

import json

import numpy as np
import pytest

import pulsegate
import tes_busy_streams as busy
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import write_ljh
from pulsegate.instruments.tes.energy import EnergyScale
from pulsegate.instruments.tes.lines import named_line
from pulsegate.instruments.tes.settings import Settings
from pulsegate.instruments.tes.training.calibration import GoodRecords, calibrate
from support.off import read_off
from support.tes import rows_of, simulate, tes_design
from tes_common import MANGANESE_EV, core_fwhm

LINES = ["AlKa", "TiKa", "MnKa", "8047.8eV"]


@pytest.fixture(scope="module")
def designs(tmp_path_factory):
    """One channel, trained through a run whose gain drifts by 0.5%."""
    root = tmp_path_factory.mktemp("energies")
    codes = simulate(3000, bath_drift=0.005).codes
    write_ljh(root / "run_chan1.ljh", codes, presamples=256, sample_period_s=7.2e-6)
    pulsegate.train("tes", root / "run_chan1.ljh", out=root / "designs/run_chan1", line=LINES)
    return root / "designs"


def errors_ev(design, records):
    columns = pulsegate.run(design, records.codes)["columns"]
    return np.where(columns["good"], columns["energy_ev"] - records.energy_ev, np.nan)


@pytest.mark.parametrize(
    ("given", "energy_ev"),
    [("MnKa", 5898.75), ("cu k-beta", 8905.3), ("AuLa", 9713.3), (5.9, 5900), ("525eV", 525)],
)
def test_a_line_is_a_name_or_an_energy(given, energy_ev):
    assert named_line(given).energies_ev[0] == pytest.approx(energy_ev, abs=0.5)


@pytest.mark.parametrize("given", ["XxKa", "HKa", "Mn", "0", -5.9, ""])
def test_anything_else_is_refused_before_training(given, tmp_path):
    with pytest.raises(PulsegateError, match="--line"):
        pulsegate.train("tes", out=tmp_path / "design", line=given)


def test_lines_that_the_data_lack_are_refused():
    height = np.random.default_rng(0).normal(np.repeat([5000, 5500], [500, 100]), 3)
    records = GoodRecords(height, 80 * height, 0 * height, 3)
    assert calibrate(records, [named_line("MnKa"), named_line("MnKb")], "data")
    with pytest.raises(PulsegateError, match="no peaks are in the ratio of AlKa, MnKa"):
        calibrate(records, [named_line("AlKa"), named_line("MnKa")], "data")


def test_every_line_is_at_its_energy_also_between_those_of_the_calibration(designs):
    records = simulate(3000, seed=2, fault_fraction=0)
    errors = errors_ev(designs / "run_chan1", records)
    for line in (1486.7, 2622.4, 4510.8, 5414.7, MANGANESE_EV, 6490.5, 8047.8):
        assert abs(np.nanmedian(errors[records.energy_ev == line])) < 3, line


def test_a_gain_drift_does_not_widen_a_line(designs):
    runs = (
        simulate(2000, 3, source="mn-kalpha", fault_fraction=0, bath_drift=d) for d in (0, 0.005)
    )
    steady, drifting = (errors_ev(designs / "run_chan1", records) for records in runs)
    assert np.mean(np.isnan(drifting)) < 0.03
    assert np.nanstd(drifting) < 1.1 * np.nanstd(steady)


def test_energies_do_not_depend_on_how_results_are_chunked(designs):
    calibration = Settings.of(tes_design(designs / "run_chan1")).learned.calibration
    rng = np.random.default_rng(0)
    given = (
        rng.integers(2, size=900),
        rng.uniform(0, 2e4, 900),
        rng.normal(6050, 30, 900),
        rng.random(900) < 0.8,
    )
    whole, parts = (EnergyScale([calibration] * 2) for _ in range(2))
    each = [parts.energies(*(own[at : at + 7] for own in given)) for at in range(0, 900, 7)]
    assert np.concatenate(each) == pytest.approx(whole.energies(*given), abs=1e-6)


def test_a_flux_jump_is_not_taken_for_drift(designs, caplog):
    records = simulate(200, fault_fraction=0, source="mn-kalpha", bath_drift=0)
    records.codes[100:] += 2048
    assert abs(np.nanmedian(errors_ev(designs / "run_chan1", records)[150:])) < 3
    assert "flux jump" in caplog.text


@pytest.mark.parametrize("format", ["csv", "off"])
def test_a_folder_gives_its_summed_spectrum_and_no_channel_of_an_earlier_run(
    designs, tmp_path, format
):
    for number in (1, 2, 3):
        codes = simulate(200, number).codes
        write_ljh(
            tmp_path / f"data/run_chan{number}.ljh", codes, presamples=256, sample_period_s=7.2e-6
        )
    given = designs / "run_chan1", tmp_path / "data"
    pulsegate.run(*given, out=(out := tmp_path / "tags"), format=format, jobs=1)
    (tmp_path / "data/run_chan3.ljh").unlink()
    pulsegate.run(*given, out=out, format=format, jobs=1, spectrum=tmp_path / "sum.csv")
    if format == "off":
        assert sorted(file.name for file in out.glob("*.off")) == ["run_chan1.off", "run_chan2.off"]
        assert read_off(out / "run_chan1.off")[0]["NumberOfBases"] == 7
    each = [pulsegate.run(given[0], file)["columns"] for file in given[1].iterdir()]
    energy_ev = np.concatenate([own["energy_ev"][own["good"]] for own in each])
    kev, counts = np.array(
        [(r["energy_kev"], r["counts"]) for r in rows_of(tmp_path / "sum.csv")], float
    ).T
    assert counts.sum() == len(energy_ev)
    assert np.average(1000 * kev, weights=counts) == pytest.approx(energy_ev.mean(), abs=0.1)


def test_a_spectrum_needs_a_calibration(tmp_path):
    with pytest.raises(PulsegateError, match="train it with --line"):
        pulsegate.run("tes", simulate(2).codes, spectrum=tmp_path / "sum.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_compare_shows_the_arrays_spectrum_and_each_channels_width(designs, tmp_path):
    for number in (1, 2):
        codes = simulate(400, number, source="mn-kalpha").codes
        write_ljh(
            tmp_path / f"data/run_chan{number}.ljh", codes, presamples=256, sample_period_s=7.2e-6
        )
    summary = pulsegate.compare(
        designs / "run_chan1", tmp_path / "data", out=tmp_path / "report", jobs=1
    )
    each = [json.loads(file.read_text()) for file in tmp_path.glob("report/*/summary.json")]
    assert summary["spectrum_counts"] == sum(own["good"] for own in each) > 600
    page = (tmp_path / "report/index.html").read_text()
    for own in each:
        assert own["line_ev"] == pytest.approx(MANGANESE_EV, abs=2) and 3 < own["fwhm_ev"] < 10
    assert "FWHM (eV)" in page and "run_chan2" in page


def test_a_busy_stream_gives_right_energies_and_true_intensities(designs):
    stream = busy.stream(busy.Electrothermal(), 1, 8000, 0)
    outcome = busy.Outcome.of(designs, stream)
    errors = outcome.error_ev[~np.isnan(outcome.error_ev)]
    near = np.abs(errors) < 3 * core_fwhm(errors)
    assert near.sum() > 0.5 * 8000 and near.mean() > 0.98
    assert outcome.channel["photons"] == pytest.approx(8000, rel=0.01)
    assert outcome.intensities().sum() == pytest.approx(8000, rel=0.02)
    shares = [outcome.channel[f"grade_{grade}"] for grade in range(5)]
    assert shares == pytest.approx(np.bincount(outcome.columns["grade"]) / 8000, abs=0.01)
    assert outcome.channel["rate_hz"] == pytest.approx(1 / (1024 * 7.2e-6), rel=0.01)

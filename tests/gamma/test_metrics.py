import numpy as np
import pytest

from pulsegate.instruments.gamma import metrics

BINS = np.arange(1024)


def line(centre, fwhm=6.0):
    return np.exp(-4 * np.log(2) * ((BINS - centre) / fwhm) ** 2)


def test_kl_and_mse_of_a_case_worked_by_hand():
    truth, estimate = np.pad([1, 1], (0, 1022)), np.pad([30, 10], (0, 1022))
    assert metrics.kl(truth, estimate) == pytest.approx(np.log(3) / 8, rel=1e-4)
    assert metrics.mse(truth, estimate) == pytest.approx(2 / 16 / 1024 * 1e7)
    assert metrics.kl(truth, 7 * truth) == 0


def test_negative_counts_are_empty_bins_to_kl():
    assert metrics.kl(line(100), np.where(line(100) > 1e-9, line(100), -1)) < 1e-6


@pytest.mark.parametrize("centre", [0, 300, 1023])
def test_a_net_area_is_the_peak_without_its_background(centre):
    region, peak = metrics.peak_region(1024, centre, fwhm_bins=6), line(centre)
    background = 50 + 0.1 * BINS * (centre == 300)  # at either end one band gives only a level
    assert region @ (peak + background) == pytest.approx(peak.sum(), rel=2e-3)


def test_peaks_give_position_error_and_width():
    truth, estimate = line(200) + line(700.25), line(200.5, fwhm=8) + line(700.25)
    first, second = metrics.peaks(truth, estimate, kev_per_bin=2)
    assert first.energy_kev == pytest.approx(401)
    assert first.error_kev == pytest.approx(1, abs=0.05)
    assert (first.fwhm_bins, first.true_fwhm_bins) == pytest.approx((8, 6), abs=0.1)
    assert second.error_kev == 0


def test_a_peak_in_an_empty_estimate_is_not_a_number():
    [peak] = metrics.peaks(line(200), np.zeros(1024), kev_per_bin=1)
    assert np.isnan(peak.error_kev)


def test_a_weak_line_is_not_confused_with_its_neighbour_and_a_hump_is_not_a_line():
    truth = line(19, fwhm=1) + 0.3 * line(22, fwhm=1) + 0.1 * line(120, fwhm=80)
    found = metrics.peaks(truth, truth, kev_per_bin=1)
    assert [round(peak.energy_kev - 0.5) for peak in found] == [19, 22]
    assert [peak.error_kev for peak in found] == pytest.approx([0, 0], abs=0.01)

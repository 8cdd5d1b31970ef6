import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.instruments.gamma.config import Config
from pulsegate.instruments.gamma.training.lines import calibration_keys, fit_lines


def heights(lines, width, scale=lambda kev: 3 * kev):
    rng = np.random.default_rng(0)
    peaks = [rng.normal(line, width * np.sqrt(line), count) for line, count in lines.items()]
    return scale(np.concatenate([rng.uniform(20, 0.75 * max(lines), 4000), *peaks]))


@pytest.mark.parametrize("width", [0.02, 0.9])
def test_lines_are_found_by_their_ratios(width):
    found = heights({81: 900, 356: 700, 662: 500, 1461: 300}, width, lambda kev: 3 * kev + 4)
    scale = fit_lines(found, [662, 356, 81])
    assert scale.kev(3 * 662 + 4) == pytest.approx(662, abs=4 * width)
    assert scale.peaks[662].fwhm == pytest.approx(3 * 2.355 * width * np.sqrt(662), rel=0.2)
    assert scale.offset_kev == pytest.approx(-4 / 3, abs=0.05 if width < 0.1 else 1.5)


def test_one_line_is_the_peak_with_the_most_energy_unless_two_could_be():
    assert fit_lines(heights({32: 2000, 662: 800}, 0.02), [662]).kev_per_height == pytest.approx(
        1 / 3, rel=1e-3
    )
    cobalt = heights({1173: 500, 1332: 450}, 0.02)
    for lines, words in (
        ([1332], "give another line"),
        ([500, 1332], "no peaks are in the ratio"),
        ([1, 2, 3], "2 peaks stand out"),
    ):
        with pytest.raises(PulsegateError, match=words):
            fit_lines(cobalt, lines)


@pytest.mark.parametrize("width", [0.65, 0.85, 1.1])
def test_cobalts_doublet_is_resolved_on_a_scintillator(width):
    scale = fit_lines(heights({1173.2: 900, 1332.5: 800}, width), [1173.2, 1332.5])
    assert scale.kev(3 * 1332.5) == pytest.approx(1332.5, abs=6)
    assert scale.peaks[1332.5].fwhm == pytest.approx(3 * 2.355 * width * np.sqrt(1250), rel=0.15)


def test_a_hump_is_no_line():
    hump = np.random.default_rng(0).normal(2000, 200, 5000)
    with pytest.raises(PulsegateError, match=r"would be 662 keV is 2\d% wide"):
        fit_lines(hump, [662])


def test_three_lines_that_need_a_curve_get_one():
    def bent(kev):
        return 3 * kev * (1 - kev / 80_000)

    scale = fit_lines(heights({122: 900, 662: 700, 1332: 500}, 0.02, bent), [122, 662, 1332])
    config = Config(instrument="gamma", **calibration_keys(scale, 4.0))
    assert config.kev(bent(np.array([300, 1000])) / 4) == pytest.approx([300, 1000], abs=0.15)
    assert scale.height(1000) == pytest.approx(bent(1000), abs=0.5)

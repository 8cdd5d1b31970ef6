"""Folders that the release of format 2 wrote, and the spectra that it gave with them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pulsegate
from pulsegate.designs.migrate import current_keys
from pulsegate.errors import PulsegateError
from support.detectors import net_region
from support.stored_gamma import stream

DESIGNS = Path(__file__).with_name("designs")


@pytest.mark.parametrize("kind", ["filters", pytest.param("views", marks=pytest.mark.slow)])
def test_a_design_of_format_2_gives_its_areas_within_sigma(kind):
    now = pulsegate.run(DESIGNS / f"format-2-{kind}", stream(kind), summed=True)["columns"]
    with np.load(DESIGNS / f"format-2-{kind}.npz") as then:
        assert now["energy_kev"] == pytest.approx(then["energy_kev"], rel=1e-6)
        for line in 300, 662:
            region = net_region(now["energy_kev"], line, 15)
            sigma = np.sqrt(region**2 @ then["sigma"] ** 2)
            assert region @ then["counts"] > 20 * sigma
            assert region @ now["counts"] == pytest.approx(region @ then["counts"], abs=sigma)
            same = now["sharpened" if kind == "views" else "counts"]
            assert region @ same == pytest.approx(region @ then["counts"], abs=sigma / 3)


def test_the_share_of_a_rough_tail_becomes_a_slope_and_a_silent_adc_is_not_stuck():
    old = {"instrument": "gamma", "filters": {"tail_share": 0.1}, "readout": {"noise_codes": 0.2}}
    assert current_keys(old)["filters"] == {"tail_slope": 0.2, "stuck_samples": 0}


def test_the_network_of_format_2_gives_way_to_the_classical_method(tmp_path, caplog):
    folder = shutil.copytree(DESIGNS / "format-2-filters", tmp_path / "design")
    config = folder / "config.yaml"
    config.write_text(config.read_text().replace("method: classical", "method: network"))
    assert pulsegate.run(folder, stream("filters"))["method"] == "classical"
    assert "train it again" in caplog.text
    with pytest.raises(PulsegateError, match="no network of this release"):
        pulsegate.run(folder, stream("filters"), method="network")

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.instruments.gamma.config import Config
from pulsegate.instruments.gamma.signals import sources

CONFIG = Config(instrument="gamma")


def test_caesium_has_its_photopeak_and_compton_edge():
    spectrum = sources.named_spectrum("cs-137", CONFIG)
    at_kev = dict(
        zip((450, 520, 700), np.searchsorted(CONFIG.edges_kev, [450, 520, 700]), strict=True)
    )
    assert spectrum.argmax() == int(661.66 / CONFIG.kev_per_bin)
    assert spectrum[at_kev[450]] > 3 * spectrum[at_kev[520]] > 0
    assert spectrum[at_kev[700] :].sum() < 1e-9


def test_a_mixture_weights_its_sources_by_counts():
    parts = [sources.named_spectrum(name, CONFIG) for name in ("Co-60", "Am-241")]
    mixed = sources.named_spectrum("3*Co-60 + Am-241", CONFIG)
    assert mixed == pytest.approx(0.75 * parts[0] + 0.25 * parts[1])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("Xx-1", "no source 'Xx-1'"),
        ("", "no source"),
        ("-1*Co-60", "positive"),
        ("a*Co-60", "positive"),
    ],
)
def test_a_bad_source_is_refused(source, words):
    with pytest.raises(PulsegateError, match=words):
        sources.named_spectrum(source, CONFIG)


def test_every_random_spectrum_is_a_distribution():
    rng = np.random.default_rng(0)
    for zoom in np.tile([1, 1, 12], 200):
        spectrum = sources.random_spectrum(rng, zoom)
        assert spectrum.min() >= 0
        assert spectrum.sum() == pytest.approx(1)


def test_a_library_is_rebinned_by_its_calibration_without_negative_counts(tmp_path):
    rows = [f"{kev / 2},{100 if kev == 1323 else -1}" for kev in range(4000)]
    (tmp_path / "line.csv").write_text("\n".join(["energy_kev,counts", *rows]))
    assert sources.load_library(tmp_path, CONFIG)["line"][406] == pytest.approx(1)
    with pytest.raises(PulsegateError, match="line has no counts between"):
        sources.load_library(tmp_path, CONFIG.model_copy(update={"kev_per_bin": 0.1}))

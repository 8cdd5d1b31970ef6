import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.instruments.gamma.commands.generation import generate, generated_stream, read_truth
from support.spectrometer import builtin, changed

DESIGN = changed(builtin(), frame_samples=5000)


def test_the_file_holds_the_stream_and_the_truth_lies_beside_it(tmp_path):
    options = {"source": "Co-60", "rate": 0.2, "frames": 3, "seed": 4}
    assert generate(DESIGN, tmp_path / "s.npy", **options)["samples"] == 15_000
    codes, spectrum = generated_stream(DESIGN, **options)
    assert np.array_equal(np.load(tmp_path / "s.npy"), codes)
    truth = read_truth(tmp_path / "s.npy")
    assert truth.rate == 0.2
    assert np.array_equal(truth.spectrum, spectrum)


def test_the_truth_of_a_replaced_stream_is_not_used(tmp_path):
    generate(DESIGN, tmp_path / "s.npy")
    np.save(tmp_path / "s.npy", np.zeros(5000, np.int16))
    assert read_truth(tmp_path / "s.npy") is None


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("s.csv", {}, r"\.npy"),
        ("s.npy", {"rate": 1e6}, "pulses a sample"),
        ("s.npy", {"rate": float("nan")}, "pulses a sample"),
        ("s.npy", {"frames": 0}, "frames must be"),
    ],
)
def test_a_bad_request_writes_nothing(tmp_path, name, options, words):
    with pytest.raises(PulsegateError, match=words):
        generate(DESIGN, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())

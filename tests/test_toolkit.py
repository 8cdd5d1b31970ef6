"""A user's model inside the user's core."""

import subprocess
import sys

import keras
import numpy as np
import pytest
from qkeras import QActivation, QDense, quantized_bits

import pulsegate as pg


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    weights = {"kernel_quantizer": quantized_bits(6, 0, alpha=1), "use_bias": False}
    record = keras.Input((6,))
    x = QActivation(quantized_bits(8, 0))(record)
    return keras.Model(record, QDense(6, activation=quantized_bits(9, 1), **weights)(x))


def test_a_model_attached_twice_equals_keras_and_counts_what_it_limits(model):
    core = pg.Core("twice")
    wide, plain = pg.Stream("wide", pg.Word(10, signed=True)), pg.Stream("plain")
    [first] = pg.add_network(core, model, [wide])
    with pytest.raises(pg.PulsegateError, match="has a network named net"):
        pg.add_network(core, model, [plain])
    [second] = pg.add_network(core, model, [plain], name="other")
    assert core.notes[0] == "The network `net` reads `wide` as ap_fixed<8,1>: one code is 2^-7."
    pg.input_port(core, wide)
    port = pg.output_port(core, first)

    codes = np.random.default_rng(0).integers(-200, 200, (50, 6))
    within = codes.clip(-128, 127)
    got = pg.Emulator(core).run({"samples": codes, "plain": within}, last=6)
    scale = port.fields[0].scale
    results = got.streams["results"].astype(np.int16).reshape(-1, 6)
    np.testing.assert_array_equal(results * scale, model(codes / 128))
    np.testing.assert_array_equal(got.streams[second.name].reshape(-1, 6), results)
    assert got.last["results"].reshape(-1, 6).tolist() == [[False] * 5 + [True]] * 50
    assert got.counters == {
        "net_clipped": (codes != within).sum(),
        "samples_clipped": 0,
        "samples_misframed": 0,
    }


def test_the_names_for_cores_load_only_when_they_are_used():
    script = """
import sys, pulsegate
assert "pulsegate.firmware" not in sys.modules
assert all(getattr(pulsegate, name).__doc__ for name in pulsegate.__all__)
assert "tensorflow" not in sys.modules and not hasattr(pulsegate, "Kernal")
"""
    subprocess.run([sys.executable, "-c", script], check=True)

"""A user's model inside the user's core."""

import re
import subprocess
import sys
from pathlib import Path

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
    assert "one code of `wide` for 0.0078125, and holds its input as ap_fixed<8,1>" in core.notes[0]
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


@pytest.fixture(scope="module")
def floating():
    keras.utils.set_random_seed(0)
    record = keras.Input((6,))
    return keras.Model(record, keras.layers.Dense(2, activation="relu")(record))


CODES = np.random.default_rng(0).integers(-3000, 3000, (50, 6))


@pytest.mark.parametrize(
    ("scale", "data"),
    [(None, CODES), (None, CODES + 0.3), (None, None), (-1 / 3000, CODES / 3000), (0.01, None)],
    ids=["codes", "fractions", "no data", "normalised", "scaled, no data"],
)
def test_a_float_model_is_given_the_stated_value_of_each_code(floating, scale, data):
    core, codes = pg.Core("scaled"), pg.Stream("codes", pg.Word(16, signed=True), scale=scale)
    [result] = pg.add_network(core, floating, [codes], data=data)
    got = pg.Emulator(core).run({"codes": CODES})
    wanted = np.ravel(floating(CODES * (scale or 1.0)))
    error = got.streams[result.name] * result.scale - wanted
    assert np.abs(error).max() < 1e-4 * wanted.max() and not any(got.counters.values())


def test_one_call_holds_a_cores_network_against_keras(floating):
    core = pg.Core("checked", event_rate_hz=1e5)
    adc = pg.Stream("adc", pg.Word(16, signed=True))
    windows, _ = pg.capture_windows(core, adc, 6, threshold=1000)
    pg.add_network(core, floating, [windows], data=CODES)
    found = pg.assert_matches_model(core, {"adc": CODES})
    assert found.values > 40 and found.relative_error < 1e-4
    with pytest.raises(pg.PulsegateError, match="input values were beyond its range"):
        pg.assert_matches_model(core, {"adc": 10 * CODES})
    with pytest.raises(pg.PulsegateError, match="differs from Keras"):
        pg.assert_matches_model(core, {"adc": CODES}, model=keras.models.clone_model(floating))
    with pytest.raises(pg.PulsegateError, match="no whole item"):
        pg.assert_matches_model(core, {"adc": CODES // 4})


def test_an_input_that_two_quantizers_read_is_rounded_only_once():
    record = keras.Input((6,))
    branches = [QActivation(quantized_bits(bits, 0))(record) for bits in (4, 6)]
    core, codes = pg.Core("odd"), pg.Stream("codes", pg.Word(13, signed=True), scale=2**-12)
    pg.add_network(core, keras.Model(record, keras.layers.Add()(branches)), [codes])
    every = {"codes": np.arange(-4096, 4094)}
    assert pg.assert_matches_model(core, every).differing == 0
    pg.assert_matches_emulator(core, every, optimise=False)


def test_a_model_of_normalised_values_needs_a_scale(floating):
    codes = pg.Stream("codes", pg.Word(16, signed=True))
    with pytest.raises(pg.PulsegateError, match="say what one code of codes is worth"):
        pg.add_network(pg.Core("top"), floating, [codes], data=CODES / 3000)


def test_codes_are_rounded_as_the_quantizer_does_from_one_network_to_the_next(model):
    core, codes = pg.Core("chain"), pg.Stream("codes", pg.Word(13, signed=True), scale=2**-11)
    [middle] = pg.add_network(core, model, [codes])
    [result] = pg.add_network(core, model, [middle], name="second")
    run = pg.assert_matches_emulator(core, {"codes": CODES}, optimise=False)
    wanted = np.ravel(model(model(CODES / 2048)))
    np.testing.assert_array_equal(run.outputs[result.name].data * result.scale, wanted)
    assert run.counters["net_clipped"] == (np.abs(np.rint(CODES / 16) + 0.5) > 128).sum()


@pytest.mark.slow
def test_the_page_on_triggered_cores_builds_and_states_its_highest_rate(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "own-core.md").read_text()
    [*_, script], names = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S), {}
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    exec(script, names)
    core, report = names["core"], names["report"]
    assert sum(kernel.multipliers for kernel in core.kernels) <= 4  # 8 would keep up with the ADC
    assert 300e3 < report["event_rate"]["highest_hz"] < 500e3 and report["adc_stalls"] == 0
    assert report["vitis_advice"] == []
    assert "| Highest event rate: Poisson" in (tmp_path / "ip" / "datasheet.md").read_text()


def test_a_skip_connection_behind_a_trigger_gets_its_fifo():
    record = keras.Input((48,))
    x = QActivation(quantized_bits(8, 0))(record)
    weights = {"kernel_quantizer": quantized_bits(6, 0, alpha=1), "use_bias": False}
    skipping = keras.Model(record, keras.layers.Add()([x, QDense(48, **weights)(x)]))
    core, adc = pg.Core("skip", event_rate_hz=1e5), pg.Stream("adc", pg.Word(8, signed=True))
    windows, _ = pg.capture_windows(core, adc, 48, threshold=100)
    pg.add_network(core, skipping, [windows])
    run = pg.assert_matches_emulator(
        core, {"adc": np.arange(-128, 128).tolist() * 3 + [0] * 48}, optimise=False
    )
    assert run.counters["events_accepted"] == 3


def test_the_names_for_cores_load_only_when_they_are_used():
    script = """
import sys, pulsegate
assert "pulsegate.firmware" not in sys.modules
assert all(getattr(pulsegate, name).__doc__ for name in pulsegate.__all__)
assert pulsegate.gate is pulsegate.packet_fifo  # its earlier name
assert "tensorflow" not in sys.modules and not hasattr(pulsegate, "Kernal")
"""
    subprocess.run([sys.executable, "-c", script], check=True)

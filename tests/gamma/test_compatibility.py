import shutil

import numpy as np
import pytest

import pulsegate
from pulsegate.designs import save_design
from pulsegate.errors import PulsegateError
from pulsegate.instruments.gamma.commands.generation import generated_stream
from pulsegate.instruments.gamma.config import Config
from pulsegate.instruments.gamma.firmware.core import build_core
from pulsegate.instruments.gamma.signals.compatibility import check_recording_fits, check_units
from support.spectrometer import builtin, changed

SHORT = changed(builtin(), frame_samples=300_000)


def codes(design=SHORT, rate=0.1, source="Cs-137", seed=0):
    return generated_stream(design, source=source, rate=rate, seed=seed)[0]


def test_the_built_in_file_states_the_default_keys_but_for_its_clock():
    target = {"clock_mhz": 125}
    assert builtin().config == Config(instrument="gamma", weights="gamma", target=target)


@pytest.mark.parametrize("source", ["Co-60", "I-125"])
@pytest.mark.parametrize("rate", [0, 1e-5, 0.001, 0.05, 0.3, 0.4])
def test_the_designs_own_signal_fits_at_any_rate_and_length(source, rate):
    for seed, samples in enumerate((1, 40, 300, 2000, 5000, 30_000, 300_000)):
        check_recording_fits(SHORT, codes(SHORT, rate, source, seed)[:samples], "stream")


@pytest.mark.parametrize("rate", [0.001, 0.1, 0.3])
@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"adc": {"polarity": "negative"}}, "pulses are not positive"),
        ({"signal": {"decay_samples": 6, "pulse_samples": 40}}, r"[12]\.\d+ times as long"),
        ({"signal": {"decay_samples": 1.5}}, r"0\.\d+ times as long"),
    ],
)
def test_another_detector_is_refused_with_the_command_that_fixes_it(keys, words, rate):
    with pytest.raises(PulsegateError, match=f"{words}.*pulsegate train gamma --data"):
        check_recording_fits(SHORT, codes(changed(SHORT, **keys), rate), "stream")


@pytest.mark.parametrize("rate", [0.001, 0.3])
def test_what_the_core_follows_is_no_reason_to_refuse(rate):
    stream, time = codes(rate=rate).astype(float), np.arange(300_000)
    slower = codes(changed(SHORT, signal={"decay_samples": 3.3}), rate)
    beam = np.where(time % 20_000 < 5000, stream, codes(rate=0))
    for drifted in (stream - stream.mean(), stream + 300 * np.sin(time / 3e4), slower, beam):
        check_recording_fits(SHORT, drifted, "stream")


def test_a_few_glitches_are_no_reason_to_refuse():
    stream = codes(rate=0.001)
    stream[[10, 5000]] = np.iinfo(stream.dtype).min
    check_recording_fits(SHORT, stream, "stream")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"energy_bins": 2048}, "energy_bins is 2048"),
        ({"network": {"attention": False}}, "network.attention"),
        ({"views": [{"name": "raw"}]}, "number of views"),
        ({"views": [{"name": name} for name in "abc"]}, "views.0.min_duration"),
        ({"frame_samples": 8_000_000}, "frame_samples"),
    ],
)
def test_keys_that_the_weights_depend_on_are_refused_by_name(keys, words):
    with pytest.raises(PulsegateError, match=words):
        build_core(changed(builtin(), **keys))


@pytest.mark.parametrize(("key", "value"), [("hold_samples: 4", "9"), ("pole_zero: 0.7165", "0.5")])
def test_a_key_edited_in_a_trained_folder_is_refused_by_name(tmp_path, key, value):
    design, name = builtin(), key.split(":")[0]
    shutil.copytree(design.folder, tmp_path / "mine")
    save_design(tmp_path / "mine", design.config, {}, {})
    config = tmp_path / "mine" / "config.yaml"
    config.write_text(config.read_text().replace(key, f"{name}: {value}"))
    with pytest.raises(PulsegateError, match=rf"views\.\d\.{name} is {value}, but"):
        pulsegate.run(tmp_path / "mine", codes())


@pytest.mark.parametrize("rate", [0, 0.001, 0.3])
def test_volts_are_refused_and_signal_units_are_not(rate):
    units = codes(rate=rate) / SHORT.config.adc.codes_per_unit
    check_units(SHORT, units, "units.npy")
    for volts_per_unit in (1e-4, 1e-3, 1e-2):
        with pytest.raises(PulsegateError, match="if they are volts, put `codes_per_unit"):
            pulsegate.run("gamma", units * volts_per_unit, force=True)

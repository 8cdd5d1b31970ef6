import json
import shutil

import pytest

from pulsegate import PulsegateError
from pulsegate.designs import builtin_names
from pulsegate.instruments import open_design
from pulsegate.locations import CONFIGS


@pytest.mark.parametrize("name", builtin_names())
def test_every_built_in_design_opens_with_weights(name):
    assert open_design(name).quantized_model.stat().st_size > 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it(tmp_path, encoding):
    text = "instrument: tes\r\nweights: tes\r\ntarget:\r\n  sample_rate_hz: 138e3  # µs\r\n"
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    assert open_design(tmp_path / "mine.yaml").config.target.sample_rate_hz == 138_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("instrument: tes\ntarget: {clock_mhz: fast}", "target.clock_mhz: Input should be a valid"),
        ("instrument: tes\ntarget: {clock: 100}", "target.clock: Extra inputs"),
        ("instrument: tes\ntarget: {part: 'x]; exec rm'}", "target.part: String should match"),
        ("instrument: neutron", "instrument: must be tes, gamma, model"),
        ("target: {}", "`instrument` is missing"),
        ("", "`instrument` is missing"),
        ("instrument: [tes", "is not YAML"),
        ("instrument: tes\nweights: 2026-13-45", "is not YAML"),
        ("instrument: " + "[" * 1000, "is not YAML"),
        ("instrument: tes\ntarget: {sample_rate_hz: 1e-300}", "target.sample_rate_hz"),
        ("instrument: tes\ntarget: {}\ntarget: {}", "target is given twice"),
        ("instrument: !!python/name:os.getcwd", "is not YAML"),
        ("instrument: tes\nweights: gamma", "weights: .* is a gamma design"),
        ("instrument: tes\nweights: nowhere", "nowhere is not a folder written by `train`"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_faulty_config_names_its_key(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(PulsegateError, match=message):
        open_design(tmp_path / "mine.yaml")


def test_a_recording_in_the_designs_place_is_refused_unread(tmp_path):
    with (tmp_path / "pulses.csv").open("wb") as file:
        file.truncate(1 << 30)
    with pytest.raises(PulsegateError, match="too large to be a config"):
        open_design(tmp_path / "pulses.csv")


@pytest.mark.parametrize("name", builtin_names())
def test_any_built_in_design_lends_its_weights(tmp_path, name):
    built_in = open_design(name)
    (tmp_path / "mine.yaml").write_text(
        f"instrument: {built_in.config.instrument}\nweights: {name}"
    )
    assert open_design(tmp_path / "mine.yaml").folder == built_in.folder


def test_a_trained_folders_config_file_opens_with_its_weights():
    assert open_design(CONFIGS / "weights/tes/config.yaml").learned == open_design("tes").learned


def test_a_folder_from_a_later_release_or_with_a_file_missing(tmp_path):
    folder = shutil.copytree(CONFIGS / "weights" / "tes", tmp_path / "design")
    (folder / "quantized.keras").unlink()
    with pytest.raises(PulsegateError, match=r"quantized\.keras is missing"):
        _ = open_design(folder).quantized_model
    (folder / "trained.json").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(PulsegateError, match="format version 3"):
        open_design(folder)

import json
import shutil
from contextlib import nullcontext

import pytest

from pulsegate import PulsegateError
from pulsegate.designs import BaseConfig, Section, builtin_names, load_design, save_design
from pulsegate.designs.migrate import current_folder
from pulsegate.dispatch import design_for
from pulsegate.files.output import atomic_folder
from pulsegate.instruments import open_design
from pulsegate.locations import CONFIGS

ALIASES = "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(9))


@pytest.mark.parametrize("name", builtin_names())
def test_every_built_in_design_opens_with_weights(name):
    assert open_design(name).trained_file("trained.json").stat().st_size > 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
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
        ("instrument: tes\nscore: {threshold: 1e300}", "score.threshold: .*1e-15 to 1e15"),
        ("instrument: tes\nscore: {threshold: yes}", "score.threshold: .*not yes or no"),
        ("instrument: tes\nscore: {threshold: 1:30}", "score.threshold: .*valid number"),
        (ALIASES + "instrument: *a9", "aliases written out it has over 10,000 values"),
        ("instrument: &loop [*loop]", "is not YAML"),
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
    folder = shutil.copytree(CONFIGS / "weights" / "tes-paper", tmp_path / "design")
    (folder / "quantized.keras").unlink()
    with pytest.raises(PulsegateError, match=r"quantized\.keras is missing"):
        _ = open_design(folder).quantized_model
    (folder / "trained.json").write_text(json.dumps({"format_version": 4, "provenance": {}}))
    with pytest.raises(PulsegateError, match="format version 4"):
        open_design(folder)
    (folder / "trained.json").write_text("[" * 10**5 + "]" * 10**5)
    with pytest.raises(PulsegateError, match="cannot be read"):
        open_design(folder)


class View(Section):
    hold_samples: int = 1
    pole_zero: float = 0.5
    threshold: int = 16


class Config(BaseConfig):
    fixed_keys = ("bins", "views.*.hold_samples", "views.*.pole_zero")
    bins: int = 1024
    signed: bool = False
    kev_per_bin: float = 1.626953125
    views: tuple[View, ...] = (View(),)


def load(path):
    return load_design(path, lambda instrument: Config)


def trained(folder, version=None):
    config = Config(instrument="x", bins=2048, views=[View(hold_samples=7, pole_zero=0.9173)])
    with atomic_folder(folder, "train") as new:
        (new / "quantized.keras").write_text("weights")
        save_design(new, config, {"cut": 3}, {})
        if version == 1:
            stored = {"format_version": 1, "learned": {"cut": 3}, "provenance": {}}
            (new / "trained.json").write_text(json.dumps(stored))
    return folder


def edit(folder, old, new):
    text = (folder / "config.yaml").read_text()
    assert old in text
    (folder / "config.yaml").write_text(text.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("hold_samples: 7", "hold_samples: 12", "views.0.hold_samples is 12, but .* with 7"),
        ("pole_zero: 0.9173", "pole_zero: 0.9", "views.0.pole_zero is 0.9, but .* with 0.9173"),
        ("threshold: 16", "threshold: 20  # noisier now", None),
        ("1.626953125", "2.5", None),
    ],
)
def test_an_edit_to_a_trained_folder_is_checked(tmp_path, caplog, old, new, fault):
    folder = trained(tmp_path / "design")
    edit(folder, old, new)
    (tmp_path / "mine.yaml").write_text("instrument: x\nweights: design")
    for route in (folder, folder / "config.yaml", tmp_path / "mine.yaml"):
        design = load(route)
        assert design.learned == {"cut": 3}
        with pytest.raises(PulsegateError, match=fault) if fault else nullcontext():
            assert design.quantized_model.read_text() == "weights"
    assert not caplog.text


def test_an_edited_folder_of_format_1_opens_as_it_stands_and_says_so(tmp_path, caplog):
    folder = trained(tmp_path, 1)
    assert load(folder).learned == {"cut": 3} and not caplog.text
    edit(folder, "hold_samples: 7", "hold_samples: 8")
    assert load(folder).config.views[0].hold_samples == 8 and "has been edited" in caplog.text


def test_a_key_that_a_release_has_dropped_is_left_out(tmp_path):
    text = "instrument: gamma\nweights: gamma\ntraining: {false_line_weight: 10, frames: 500}"
    (tmp_path / "mine.yaml").write_text(text)
    assert open_design(tmp_path / "mine.yaml").config.training.frames == 500


@pytest.mark.parametrize(("measured", "width"), [(9, None), (0, 1.0)])
def test_format_1_s_bins_of_1_kev_become_channels(tmp_path, measured, width):
    stored = current_folder(
        tmp_path / "config.yaml",
        {"instrument": "gamma", "kev_per_bin": 1.0},
        {"format_version": 1, "learned": {"measured_pulses": measured}},
    )
    assert stored.keys["kev_per_bin"] == stored.trained_keys["kev_per_bin"] == width


def test_borrowed_weights_bring_their_fixed_keys_and_no_others(tmp_path):
    trained(tmp_path / "design")
    path = tmp_path / "mine.yaml"
    path.write_text("instrument: x\nweights: design")
    assert load(path).config.bins == 2048 and not load(path).weights_fault
    path.write_text("instrument: x\nweights: design\nviews: [{hold_samples: 7}]")
    assert "pole_zero is 0.5" in load(path).weights_fault


def test_numbers_and_flags_mean_what_they_appear_to(tmp_path):
    views = "[&v {threshold: 0x20, hold_samples: 08}, {<<: *v, pole_zero: 5e-1}]"
    (tmp_path / "a.yaml").write_text(f"instrument: x\nbins: 016000\nsigned: yes\nviews: {views}")
    config = load(tmp_path / "a.yaml").config
    assert (config.bins, config.signed) == (16000, True)
    assert config.views == (View(threshold=32, hold_samples=8),) * 2


@pytest.mark.parametrize("left", ["config.yaml", "quantized.keras", None])
def test_a_users_damaged_folder_does_not_give_way_to_the_built_in(tmp_path, left):
    (tmp_path / "tes").mkdir()
    if left:
        (tmp_path / "tes" / left).touch()
    (tmp_path / "mine.yaml").write_text("instrument: tes\nweights: tes")
    with pytest.raises(PulsegateError, match="tes is not a folder written by `train`"):
        open_design(tmp_path / "mine.yaml")


def test_a_folder_of_data_with_a_built_ins_name_is_no_design(tmp_path):
    (tmp_path / "tes").mkdir()
    (tmp_path / "tes" / "run_chan1.ljh").touch()
    (tmp_path / "mine.yaml").write_text("instrument: tes\nweights: tes")
    assert open_design(tmp_path / "mine.yaml").folder == open_design("tes").folder


def test_a_built_in_name_beside_a_trained_folder_says_which_it_means(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(open_design("tes").folder, "tes")
    assert open_design("./tes").folder.resolve() == tmp_path / "tes" and not caplog.text
    assert open_design("tes").folder.is_relative_to(CONFIGS) and "write ./tes" in caplog.text


def test_a_folder_that_holds_designs_does_not_take_a_built_in_name(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(open_design("tes").folder, "tes/run_chan1")
    assert design_for("hls", "./tes").channels and not caplog.text
    assert not design_for("hls", "tes").channels and "write ./tes" in caplog.text

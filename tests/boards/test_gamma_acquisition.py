"""The spectrometer's side of `acquire`. Its whole board is too slow to simulate in every run of the
tests, so the emulator gives the packets here."""

from dataclasses import replace

import numpy as np
import pytest

import pulsegate
from pulsegate.arguments import source_of
from pulsegate.files.output import Checkpoints
from pulsegate.files.spectra import read_spectrum
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.packets import decode
from pulsegate.instruments.gamma.commands import acquisition, running
from support.spectrometer import builtin, stream

FRAME, LINK = 50_000, {"port": "none"}


class EmulatedBoard:
    """Has the methods of `Acquisition`. Its ADC's second and third frames are dropped."""

    def __init__(self, core, port, outputs):
        self.core, self.session, self.outputs = core, Emulator(core).start(), outputs
        self.driver, self.summary, self.samples = self, {}, 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def set(self, **settings):
        self.session.feed({}, settings=settings)

    def replay(self, chunks, samples):
        for chunk in chunks:
            codes = chunk.pop("samples", ())
            streams = self.session.feed({"samples": codes}, settings=chunk).streams
            self.samples += len(codes)
            yield {name: streams[name] for name in self.outputs}

    def sample(self, period_s, signed, item):
        frames = stream()[: 4 * item].reshape(4, item)
        for beats in self.replay(({"samples": codes} for codes in frames), None):
            packet = decode(self.core.stream("results"), beats["results"])
            if packet["frame"][0] not in (1, 2):
                yield beats

    def show_spectrum(self, counts, low, high, unit):
        self.summary["shown"] = counts

    def show_flags(self, counts):
        self.summary |= {"flags": dict(counts)} if counts else {}

    saving = Checkpoints


@pytest.fixture(autouse=True)
def board(monkeypatch):
    monkeypatch.setattr(acquisition, "Acquisition", EmulatedBoard)


@pytest.mark.slow
def test_a_replay_writes_the_files_of_run_with_its_short_last_frame(tmp_path):
    codes, options = stream()[: 2 * FRAME + 30_001], {"frame_samples": FRAME}
    events = {name: {"events": tmp_path / f"{name}-events.csv"} for name in ("run", "b")}
    ran = pulsegate.run("gamma", codes, out=tmp_path / "run.csv", **options, **events["run"])
    got = acquisition.acquire(
        builtin(), source_of("replay", codes), tmp_path / "b.csv", LINK, **options, **events["b"]
    )
    assert got.pop("shown").sum() == pytest.approx(ran["counts"], abs=1)
    assert got == ran
    assert ran["frames"] == 3 and ran["events"] > 100
    for suffix in (".csv", ".frames.csv", "-events.csv"):
        assert (tmp_path / f"b{suffix}").read_text() == (tmp_path / f"run{suffix}").read_text()


@pytest.mark.slow
def test_a_design_with_filters_and_four_samples_a_beat_gives_the_events_of_run(tmp_path):
    design, files = builtin("gamma-labr3"), {}
    pulsegate.generate("gamma-labr3", out=tmp_path / "stream.npy", frames=1)
    codes = source_of("replay", np.load(tmp_path / "stream.npy")[: 2 * FRAME + 30_000])
    for name in ("run", "board"):
        files[name] = [tmp_path / f"{name}{end}.csv" for end in ("", ".frames", "-events")]
    out, _, events = files["run"]
    ran = running.run(design, codes, out, frame_samples=FRAME, events=events)
    out, _, events = files["board"]
    got = acquisition.acquire(design, codes, out, LINK, frame_samples=FRAME, events=events)
    assert ran["events"] > 100
    assert ran.items() <= got.items()
    assert [path.read_text() for path in files["board"]] == [p.read_text() for p in files["run"]]


def test_dropped_frames_keep_their_numbers_and_have_no_live_time(monkeypatch):
    monkeypatch.setattr(acquisition, "ADC_BITS", builtin().config.adc.bits)
    got = acquisition.acquire(builtin(), None, None, LINK, frame_samples=FRAME)
    assert got["frame_columns"]["left_out"].tolist() == [0, 1, 1, 0]
    assert np.unique(got["columns"]["frame"]).tolist() == [0, 3]
    assert got["live_time_s"] == pytest.approx(got["real_time_s"] / 2)


@pytest.mark.parametrize("summed", [False, True])
def test_frames_that_are_all_flagged_are_shown_and_kept_with_their_flags(
    tmp_path, monkeypatch, summed
):
    codes, options = stream()[: 2 * FRAME], {"frame_samples": FRAME, "summed": summed}
    ran, frames_in = pulsegate.run("gamma", codes, **options), acquisition.frames_in
    monkeypatch.setattr(
        acquisition,
        "frames_in",
        lambda *given: [
            replace(frame, flags=("decay_out_of_range",)) for frame in frames_in(*given)
        ],
    )
    given = (builtin(), source_of("replay", codes))
    got = acquisition.acquire(*given, tmp_path / "s.n42", LINK, **options)
    assert (got["flags"], got["passed"]) == ({"decay_out_of_range": 2}, False)
    assert read_spectrum(got["flagged_file"]).counts.sum() == pytest.approx(ran["counts"], abs=1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s.flagged.n42", "s.frames.csv"]
    returned = acquisition.acquire(*given, None, LINK, **options)["flagged_columns"]
    assert np.array_equal(returned["counts"], ran["columns"]["counts"])


def test_a_design_for_a_wider_adc_is_refused():
    with pytest.raises(pulsegate.PulsegateError, match="is for a 16-bit ADC"):
        acquisition.acquire(builtin(), None, None, LINK)

"""The spectrometer's side of `acquire`. Its whole board is too slow to simulate in every run of the
tests, so the emulator gives the packets here."""

import numpy as np
import pytest

import pulsegate
from pulsegate.arguments import source_of
from pulsegate.firmware.packets import decode
from pulsegate.instruments.gamma.commands import acquisition
from pulsegate.instruments.gamma.firmware.emulation import Spectrometer
from support.spectrometer import builtin, changed, stream

FRAME, LINK = 50_000, {"port": "none"}


class EmulatedBoard:
    """Has the methods of `Acquisition`. Its ADC's second and third frames are dropped."""

    def __init__(self, core, port, outputs):
        self.spectrometer = Spectrometer(builtin())
        self.session = self.spectrometer.emulator.start()
        self.driver, self.summary = self, {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def set(self, **settings):
        self.session.feed({}, settings=settings)

    def replay(self, chunks, samples):
        for chunk in chunks:
            codes = chunk.pop("samples", ())
            yield self.session.feed({"samples": codes}, settings=chunk).streams

    def sample(self, period_s, signed, item):
        frames = stream()[: 4 * item].reshape(4, item)
        for beats in self.replay(({"samples": codes} for codes in frames), None):
            packet = decode(self.spectrometer.core.stream("results"), beats["results"])
            if packet["frame"][0] not in (1, 2):
                yield beats

    def show_spectrum(self, counts, low, high, unit):
        self.summary["shown"] = counts


@pytest.fixture(autouse=True)
def board(monkeypatch):
    monkeypatch.setattr(acquisition, "Acquisition", EmulatedBoard)


def test_a_replay_writes_the_files_of_run_with_its_short_last_frame(tmp_path):
    codes, options = stream()[: 2 * FRAME + 30_001], {"frame_samples": FRAME}
    ran = pulsegate.run("gamma", codes, out=tmp_path / "run.csv", **options)
    got = acquisition.acquire(
        builtin(), source_of("replay", codes), tmp_path / "b.csv", LINK, **options
    )
    assert got.pop("shown").sum() == pytest.approx(ran["counts"], abs=1)
    assert got == ran
    assert ran["frames"] == 3
    for suffix in (".csv", ".frames.csv"):
        assert (tmp_path / f"b{suffix}").read_text() == (tmp_path / f"run{suffix}").read_text()


def test_dropped_frames_keep_their_numbers_and_have_no_live_time():
    design = changed(builtin(), adc=builtin().config.adc.model_dump() | {"bits": 14})
    got = acquisition.acquire(design, None, None, LINK, frame_samples=FRAME)
    assert got["frame_columns"]["left_out"].tolist() == [0, 1, 1, 0]
    assert np.unique(got["columns"]["frame"]).tolist() == [0, 3]
    assert got["live_time_s"] == pytest.approx(got["real_time_s"] / 2)


def test_a_design_for_a_wider_adc_is_refused():
    with pytest.raises(pulsegate.PulsegateError, match="is for a 16-bit ADC"):
        acquisition.acquire(builtin(), None, None, LINK)

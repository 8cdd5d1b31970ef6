"""Coincidences between an array's channels, and channels that are ill."""

import numpy as np
import pytest
import yaml

import pulsegate
from pulsegate.errors import PulsegateError
from pulsegate.instruments.tes.coincidence import in_order_of_time, neighbour_places
from pulsegate.instruments.tes.firmware.tagging import Tags
from support.tes import photon_trace

FRAMES = 60_000
TIMES = np.arange(2000, FRAMES - 2000, 2000)


@pytest.fixture
def design(tmp_path):
    keys = {"instrument": "tes", "weights": "tes", "array": {"channels": 4}}
    (tmp_path / "four.yaml").write_text(yaml.safe_dump(keys))
    return tmp_path / "four.yaml"


def stream_of(*times):
    return np.stack([photon_trace(own, 5900, FRAMES, n) for n, own in enumerate(times)], axis=1)


def test_neighbours_by_number_or_by_a_map_are_marked_when_they_coincide(design, tmp_path):
    stream = stream_of([5000, 9000], [5001, 9100], [20_000], [9000, 20_000])

    def marked(**options):
        columns = pulsegate.run(design, stream, **options)["columns"]
        assert np.all(np.diff(columns["frame"]) >= 0)
        own = columns["coincident"]
        return sorted(zip(columns["channel"][own], columns["frame"][own].round(-2), strict=True))

    assert marked() == [(0, 5000), (1, 5000), (2, 20_000), (3, 20_000)]
    (tmp_path / "map.yaml").write_text("0: [3]\n")
    assert marked(neighbours=tmp_path / "map.yaml") == [(0, 9000), (3, 9000)]


@pytest.mark.parametrize("text", ["[", "- 1", "0: 1", "0: [a]", "7: [8]"])
def test_a_bad_map_is_refused(tmp_path, text):
    (tmp_path / "map.yaml").write_text(text)
    with pytest.raises(PulsegateError, match=r"map\.yaml.*neighbours"):
        neighbour_places(np.arange(4), tmp_path / "map.yaml")


def test_coincidences_are_found_across_chunks():
    rng = np.random.default_rng(0)
    frame, channel = np.divmod(rng.choice(3 * 20_000, 2000, replace=False), 3)
    closed = np.argsort(frame + rng.integers(100, size=2000))
    tags = Tags({"frame": frame, "channel": channel, "flags": 0 * frame, "record": 0 * frame})
    chunks = map(tags.only, np.array_split(closed, 300))
    places = neighbour_places(np.arange(3), None)
    got = Tags.joined([*in_order_of_time(chunks, places, np.full(3, 4), 100)])
    frame, channel = got["frame"], got["channel"]
    near = (np.abs(frame - frame[:, None]) <= 4) & (np.abs(channel - channel[:, None]) == 1)
    assert len(frame) == 2000 and np.all(np.diff(frame) >= 0)
    assert np.array_equal(got["coincident"], near.any(1))


def test_ill_channels_are_named_and_a_stuck_one_has_no_live_time(design, caplog):
    stream = stream_of(TIMES, TIMES, TIMES, TIMES)
    stream[:, 1] = 6000
    stream[:, 2] = 30_000 - stream[:, 2]
    stream[:, 3] += (100 + 100 * np.sin(np.arange(FRAMES) / 60)).astype(np.uint16)
    table = pulsegate.run(design, stream)["channel_columns"]
    assert table["health"].tolist() == ["", "stuck", "inverted", "rejecting"]
    assert table["live_frames"][1] == 0 and table["live_frames"][0] > 0.99 * FRAMES
    for number, ill in enumerate(table["health"][1:], 1):
        assert any(ill in line and line.endswith(f"chan{number}") for line in caplog.messages)


def test_a_rate_that_the_hardware_cannot_keep_up_is_named(design, caplog):
    pulsegate.run(design, stream_of(*[np.arange(2000, FRAMES, 500)] * 4))
    assert "in real time" not in caplog.text
    pulsegate.run(design, stream_of(*[np.arange(2000, FRAMES, 300)] * 4))
    assert "in real time the core takes 2.56" in caplog.text

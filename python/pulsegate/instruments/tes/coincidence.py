"""An array's results in the order of their pulses, each marked if a neighbour had one with it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import yaml

from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import user_file

from .firmware.tagging import Tags
from .settings import FLAGS

_AUTO = 1 << FLAGS.index("auto")
_FRAME_BITS = 48


def neighbour_places(numbers: np.ndarray, file: Path | None) -> np.ndarray:
    """Channels x their neighbours' places in a frame, filled out with -1.

    A map is YAML, such as `1: [2, 17]`, and holds both ways. With none, chanN is beside chanN+1.
    """
    places = {number: place for place, number in enumerate(numbers.tolist())}
    beside = _read_map(file) if file else {number: [number + 1] for number in places}
    rows: list[set[int]] = [set() for _ in places]
    for one, others in beside.items():
        for other in others:
            if one in places and other in places and one != other:
                rows[places[one]].add(places[other])
                rows[places[other]].add(places[one])
    if file and not any(rows):
        raise PulsegateError(f"{file} names no two channels of this array as neighbours")
    most = max(map(len, rows))
    return np.array([[*row, *[-1] * (most - len(row))] for row in rows], int)


def _read_map(file: Path) -> dict[int, list[int]]:
    with user_file(file):
        try:
            keys = yaml.safe_load(file.read_bytes())
            return {
                int(one): [int(other) for other in list.copy(others)]
                for one, others in keys.items()
            }
        except (yaml.YAMLError, AttributeError, TypeError, ValueError, OverflowError):
            raise PulsegateError(
                "a map of neighbours has a line for each channel, such as `1: [2, 17]`"
            ) from None


def in_order_of_time(
    tagged: Iterable[Tags], neighbours: np.ndarray, windows: np.ndarray, record_samples: int
) -> Iterator[Tags]:
    """Adds `coincident`: a neighbour triggered within the channel's window, in frames.

    A record that is cut short closes before earlier, whole ones, so the latest results wait here.
    """
    held, wait = None, record_samples + int(windows.max()) if len(windows) > 1 else 0
    for new in tagged:
        tags = Tags({**new.fields, "coincident": np.zeros(len(new.flags), bool)})
        tags = Tags.joined([held, tags]) if held else tags
        order = np.argsort(tags["frame"] << 10 | tags["channel"], kind="stable")
        # The numbers keep their order, and so still show any results that a board dropped.
        marked = tags["coincident"] | _coincide(tags, neighbours, windows)
        ordered = Tags({**tags.fields, "coincident": marked}).only(order).fields
        tags = Tags({**ordered, "record": tags["record"]})
        ready = int(np.searchsorted(tags["frame"], tags["frame"].max(initial=0) - wait, "right"))
        yield tags.only(slice(ready))
        held = tags.only(slice(ready, None))
    if held and len(held.flags):
        yield held


def _coincide(tags: Tags, neighbours: np.ndarray, windows: np.ndarray) -> np.ndarray:
    channel, frame = tags["channel"], tags["frame"]
    pulses = np.sort((channel << _FRAME_BITS | frame)[tags.flags & _AUTO == 0])
    centres, window = (neighbours[channel] << _FRAME_BITS) + frame[:, None], windows[channel, None]
    following = np.r_[pulses, np.iinfo(np.int64).max][np.searchsorted(pulses, centres - window)]
    return (following <= centres + window).any(1)

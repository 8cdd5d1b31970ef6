"""The project that Vitis HLS and Vivado HLS build: sources, a test bench with its data, and Tcl."""

from pathlib import Path

import numpy as np

from pulsegate.firmware.beats import as_beats, limbs
from pulsegate.firmware.core import Core, Stream
from pulsegate.firmware.host.quoting import tcl_word
from pulsegate.firmware.project import write_sources
from pulsegate.firmware.rendering import render
from pulsegate.firmware.triggering import lossless_events

from .expectation import expect
from .stimulus import Stimulus, last_flags

_TEMPLATES = Path(__file__).parent / "templates"
_MOST_SAMPLES = 1 << 20  # C simulation is slow, but it always gets one whole record or frame


def write_hls_project(core: Core, stimulus: Stimulus, folder: Path) -> None:
    if stimulus.items(core) * core.item_samples > _MOST_SAMPLES:
        stimulus = stimulus.first(core, max(1, _MOST_SAMPLES // core.item_samples))
    expected = expect(core, stimulus, fifos=False)
    write_sources(core, folder)

    data = folder / "tb_data"
    data.mkdir()
    for port in core.inputs:
        beats = as_beats(port, stimulus.beats(port.name))
        _write_beats(
            data, port, beats, last_flags(stimulus.last, len(beats)) if port.framed else None
        )
    for port in core.outputs:
        _write_beats(data, port, expected.streams[port.name], expected.last.get(port.name))

    counters = {"design_id": core.design_id, **expected.counters}
    settings = {**core.design_settings, **lossless_events(core), **stimulus.settings}
    bench = render(_TEMPLATES / "test.cpp.j2", core=core, settings=settings, counters=counters)
    (folder / f"{core.top}_test.cpp").write_text(bench)
    for tool in ("vitis", "vivado"):
        script = render(_TEMPLATES / "build.tcl.j2", core=core, vitis=tool == "vitis", tcl=tcl_word)
        (folder / f"build_{tool}.tcl").write_text(script)


def _write_beats(folder: Path, port: Stream, beats: np.ndarray, last: np.ndarray | None) -> None:
    columns = limbs(beats).view(np.int64).T.tolist()
    if last is not None:
        columns.append(last.astype(int).tolist())
    lines = map(" ".join(["{}"] * len(columns)).format, *columns)
    (folder / f"{port.name}.dat").write_text("\n".join([*lines, ""]))

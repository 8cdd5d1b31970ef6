"""`generate`: simulated records as LJH, or an array's stream as .npy, with labels beside them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.output import atomic_file, beside
from pulsegate.files.recordings import write_ljh
from pulsegate.files.recordings.ljh import channel_in_name
from pulsegate.files.results import result_table

from ..channels import channel_designs, is_array, shared_layout
from ..config import Config
from ..settings import Settings
from ..signals.records import detector_for, generated
from ..signals.simulator import FAULTS
from ..signals.streams import generated_frames

_RECORDS = 2000
_STREAM_RECORDS = 64  # a stream is this many records long, unless its frames are given


def generate(
    design: Design[Config],
    out: Path,
    *,
    seed: int = 0,
    records: int | None = None,
    frames: int | None = None,
) -> dict[str, object]:
    """The labels go to NAME.labels.csv."""
    suffix = out.suffix.lower()
    if is_array(design) and (suffix != ".ljh" or design.channels):
        if suffix != ".npy":
            raise PulsegateError(f"{out}: an array's stream is frames x channels; name it .npy")
        if records:
            raise PulsegateError("a stream's length is given with --frames, not --records")
        return _stream(design, out, seed, frames or _STREAM_RECORDS * shared_layout(design).samples)
    if suffix in (".npy", ".csv", ".h5", ".bin", ".off"):
        raise PulsegateError(f"{out}: TES records are written as LJH; name the file .ljh")
    if frames:
        raise PulsegateError("--frames is for an array's stream; give --records")
    _records(design, out, seed, records or _RECORDS)
    return {}


def _records(design: Design[Config], out: Path, seed: int, count: int) -> None:
    """Of the channel whose chanN the name has."""
    if design.folder is not None and Settings.of(design).digitizer.signed:
        raise PulsegateError(f"{design.name} takes signed codes, which LJH cannot hold")
    channel = int(channel_in_name(out) or 1)
    detector = detector_for(design, channel)
    with result_table(beside(out, ".labels.csv"), [], {"energy_ev": 2}) as labels:

        def chunks() -> Iterator[np.ndarray]:
            first = 0
            for batch in generated(design, count, seed, channel):
                numbers, faults = first + np.arange(len(batch.codes)), np.array(FAULTS)[batch.fault]
                labels.add({"record": numbers, "energy_ev": batch.energy_ev, "fault": faults})
                first += len(batch.codes)
                yield batch.codes

        period_s = detector.config.sample_period_s
        write_ljh(
            out, chunks(), presamples=detector.presamples, sample_period_s=period_s, channel=channel
        )


def _stream(design: Design[Config], out: Path, seed: int, frames: int) -> dict[str, object]:
    channels, pulses = len(channel_designs(design)), 0
    kind = "<i2" if shared_layout(design).signed else "<u2"
    header = {"descr": kind, "fortran_order": False, "shape": (frames, channels)}
    with (
        result_table(beside(out, ".labels.csv"), [], {"frame": 3, "energy_ev": 2}) as labels,
        atomic_file(out) as temporary,
        temporary.open("wb") as file,
    ):
        np.lib.format.write_array_header_1_0(file, header)
        for part in generated_frames(design, frames, seed):
            file.write(part.codes.data)
            labels.add({"channel": part.channel, "frame": part.start, "energy_ev": part.energy_ev})
            pulses += len(part.start)
    return {"channels": channels, "frames": frames, "pulses": pulses}

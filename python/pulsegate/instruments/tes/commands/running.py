"""`run`: tag every record of a file."""

import logging
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_file
from pulsegate.files.recordings import Recording, copy_records
from pulsegate.files.recordings.ljh import require_ljh
from pulsegate.files.tables.columns import Columns, result_table
from pulsegate.parallel import in_order

from ..config import Config
from ..firmware.core import FLAGS
from ..firmware.tagging import CHUNK_SAMPLES, FirmwareTagger, Tags
from ..signals.records import open_for_design, retraining_advice

_OTHER_FORMATS = (".ljh", ".npy", ".h5", ".json", ".n42", ".spe")


def run(
    design: Design[Config],
    file: Source,
    out: Path | None,
    *,
    channel: str | int | None = None,
    jobs: int | None = None,
    good_records: Path | None = None,
) -> dict[str, object]:
    """Write `record,score,good` as CSV, then `timestamp_s` if the file has times, then `flags`."""
    recording = open_for_design(design, file, channel)
    if good_records is not None:
        require_ljh(recording)
        if out is not None and good_records.resolve() == out.resolve():
            raise PulsegateError(f"the tags and the good records cannot both go to {out}")
    if out is not None and out.suffix.lower() in _OTHER_FORMATS:
        raise PulsegateError(
            f"{out}: tags are written as CSV, so name the file .csv; --good-records writes LJH"
        )
    with (
        result_table(out, [file], {"score": "%.10g"}) as table,
        atomic_file(good_records, inputs=[file]) if good_records else nullcontext() as copy,
    ):
        tagger = FirmwareTagger(design)

        def tag(rows: slice) -> tuple[slice, Tags]:
            return rows, tagger.tag(recording.codes(rows, signed=tagger.settings.digitizer.signed))

        good = np.zeros(len(recording.samples), bool)
        flagged = 0
        chunks = recording.slices(CHUNK_SAMPLES // tagger.settings.record_samples)
        for rows, tags in in_order(tag, chunks, jobs):
            table.add(_columns(recording, rows, tags))
            good[rows] = tags.good
            flagged += int(np.count_nonzero(tags.flags))
        if copy is not None:
            copy_records(recording, good, copy)
    if good.mean() < 0.5:
        logging.getLogger("pulsegate").warning(
            "%s: most records are bad. If %s was not trained on this channel, %s",
            *(file, design.name, retraining_advice(design, file)),
        )
    return {
        "records": len(good),
        "good": int(good.sum()),
        "good_fraction": float(good.mean()),
        "flagged": flagged,
        "threshold": tagger.settings.threshold,
        **table.summary,
    }


_FLAG_NAMES = np.array(
    [
        "+".join(flag for bit, flag in enumerate(FLAGS) if flags >> bit & 1)
        for flags in range(1 << len(FLAGS))
    ]
)


def _columns(recording: Recording, rows: slice, tags: Tags) -> Columns:
    columns = {"record": np.arange(rows.start, rows.stop), "score": tags.score, "good": tags.good}
    if recording.read_timestamps_s is not None:
        columns["timestamp_s"] = recording.read_timestamps_s(rows)
    return columns | {"flags": _FLAG_NAMES[tags.flags]}

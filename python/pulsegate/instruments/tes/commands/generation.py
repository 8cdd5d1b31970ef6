"""`generate`: simulated records as an LJH file, with their labels beside it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.output import atomic_file
from pulsegate.files.recordings import write_ljh

from ..config import Config
from ..settings import Settings
from ..signals.records import detector_for, generated
from ..signals.simulator import FAULTS


def generate(design: Design[Config], out: Path, *, seed: int = 0, records: int = 2000) -> None:
    """The labels go to NAME.labels.csv, as `record,energy_ev,fault`."""
    if out.suffix.lower() in (".npy", ".csv", ".h5", ".bin"):
        raise PulsegateError(f"{out}: TES records are written as LJH; name the file .ljh")
    if design.folder is not None and Settings.of(design).digitizer.signed:
        raise PulsegateError(f"{design.name} takes signed codes, which LJH cannot hold")
    detector = detector_for(design)
    with atomic_file(out.with_suffix(".labels.csv")) as temporary, temporary.open("w") as labels:
        labels.write("record,energy_ev,fault\n")

        def chunks() -> Iterator[np.ndarray]:
            first = 0
            for batch in generated(design, records, seed):
                rows = enumerate(zip(batch.energy_ev, batch.fault, strict=True), first)
                labels.writelines(f"{n},{ev:.2f},{FAULTS[fault]}\n" for n, (ev, fault) in rows)
                first += len(batch.codes)
                yield batch.codes

        period_s = design.config.generator.sample_period_s
        write_ljh(out, chunks(), presamples=detector.presamples, sample_period_s=period_s)

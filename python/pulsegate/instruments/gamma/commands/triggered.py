"""`run` on triggered records. The time between them is not known, so there is no rate."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.recordings import Recording
from pulsegate.files.results import ResultTable
from pulsegate.files.spectra import Spectrum, spectra_columns, write_spectra

from ..config import Config
from ..events import Events
from ..firmware.processor import Processor
from ..firmware.records import segments_of_records
from ..signals.compatibility import CHECKED_SAMPLES
from ..signals.streams import code_reader, overridden_misfit
from .listing import event_columns

_BATCH_SAMPLES = 1 << 21

log = logging.getLogger(__name__)


def run_records(
    design: Design[Config],
    recording: Recording,
    file: Source,
    out: Path | None,
    table: ResultTable | None,
    force: bool,
) -> dict[str, object]:
    config, read, length = design.config, code_reader(design, recording), recording.samples.shape[1]
    head, period = read(slice(4 * CHECKED_SAMPLES // length + 1)), recording.sample_period_s
    misfit = overridden_misfit(design, head, str(recording.path), period, force)
    processor, counts = Processor.front_end(config), np.zeros(config.channels)
    totals = Counter(records=len(recording.samples), events=0, records_without_event=0)
    for rows in recording.slices(_BATCH_SAMPLES // length + 1):
        parts = [events for events, _, _ in segments_of_records(processor, read(rows))]
        events, sizes = Events.joined(parts), [len(part) for part in parts]
        totals.update(events=len(events), records_without_event=sizes.count(0))
        lone = events.reasons == 0
        counts += np.histogram(events.channel[lone], config.channels, (0, config.channels))[0]
        if table:
            columns = event_columns(config, events, period or config.sample_period_s)
            numbers = np.repeat(np.arange(rows.start, rows.stop), sizes)
            table.add({"record": numbers, **columns, "weight": 1.0 * lone})
    if not totals["events"]:
        raise PulsegateError(f"{recording.path}: no record holds a {config.adc.polarity} pulse")
    log.warning(
        f"{recording.path}: triggered records have no live time, so the spectrum is a plain count "
        "of their lone pulses, with times of 0"
    )
    spectra = [Spectrum(counts, config.edges_kev, 0.0, 0.0, columns=dict(totals), variance=counts)]
    if out is not None:
        write_spectra(out, spectra, summed=True, inputs=[file])
    summary = {**totals, "counts": round(counts.sum()), **({} if out else spectra_columns(spectra))}
    return summary | ({"overridden_misfit": misfit} if misfit else {})

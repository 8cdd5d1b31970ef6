"""`compare`: the float reference beside the firmware, on every record."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.designs import Design
from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_folder
from pulsegate.files.reports import REPORT_FILES
from pulsegate.network import load_network
from pulsegate.network.diagnosis import layer_errors
from pulsegate.parallel import in_order

from ..config import Config
from ..firmware.tagging import FirmwareTagger, Tags
from ..reference import normalise
from ..settings import QUANTIZED_FILTERS, SAMPLE_FRACTION, Settings
from ..signals.records import spread_rows
from ..signals.source import RecordSource
from ..verification.agreement import FloatTagger, score_errors
from .report import Example, Findings, write_report

_WORST_RECORDS = 6
_LAYER_RECORDS = 256


def compare(
    design: Design[Config],
    files: Sequence[Source],
    out: Path,
    *,
    channel: str | int | None = None,
    jobs: int | None = None,
) -> dict[str, object]:
    """Write `index.html` and `summary.json`; returns the summary."""
    source = RecordSource(design, files, channel)
    with atomic_folder(out, "compare", writes=REPORT_FILES, inputs=files) as folder:
        findings = _examine(design, source, jobs)
        summary = _summary(design, findings)
        write_report(folder, design, findings, summary)
    return summary


def _examine(design: Design[Config], source: RecordSource, jobs: int | None) -> Findings:
    firmware, reference = FirmwareTagger(design), FloatTagger(design)
    settings = firmware.settings
    start = max(settings.record_samples // 32, 1)

    def score(codes: np.ndarray) -> tuple[np.ndarray, Tags, np.ndarray]:
        tags = firmware.tag(codes)
        sums = np.array([codes[rows].sum(0, dtype=np.int64) for rows in (tags.good, ~tags.good)])
        return reference.scores(codes), tags, sums

    floating, tagged, totals = [], [], np.zeros((2, settings.record_samples))
    for scores, tags, sums in in_order(score, source.chunks(), jobs):
        floating.append(scores)
        tagged.append(tags)
        totals += sums
    tags, float_scores = Tags.joined(tagged), np.concatenate(floating)
    averages = totals / np.maximum([[tags.good.sum()], [(~tags.good).sum()]], 1)

    scored = np.flatnonzero(tags.flags == 0)
    by_score = scored[np.argsort(-float_scores[scored])]  # the firmware's saturate
    borderline = by_score[~tags.good[by_score]][_WORST_RECORDS:][-_WORST_RECORDS // 2 :]
    shown = np.r_[by_score[:_WORST_RECORDS], borderline]
    codes = source.codes(shown)
    examples = [
        Example(source.name(number), float(float_scores[number]), record, reconstruction)
        for number, record, reconstruction in zip(
            shown, codes, _reconstructions(firmware, codes), strict=True
        )
    ]
    kept = np.flatnonzero(tags.good)
    typical = kept if len(kept) else np.arange(len(tags.good))
    sample = source.codes(typical[spread_rows(len(typical), _LAYER_RECORDS)])
    periods = {recording.sample_period_s for recording in source.recordings}
    return Findings(
        data=", ".join(recording.path.name for recording in source.recordings),
        sample_period_s=periods.pop() if len(periods) == 1 else None,
        float_scores=float_scores,
        tags=tags,
        worst=examples[:_WORST_RECORDS],
        borderline=examples[_WORST_RECORDS:],
        averages=averages - averages[:, :start].mean(1, keepdims=True),
        layers=_layer_errors(design, firmware, reference, sample),
    )


def _reconstructions(firmware: FirmwareTagger, codes: np.ndarray) -> np.ndarray:
    """The firmware's own reconstructions, in ADC codes."""
    digitizer = firmware.settings.digitizer
    pulses = digitizer.pulses(codes)
    outputs = firmware.streams(codes).outputs / 2**SAMPLE_FRACTION * normalise(pulses)[1][:, None]
    # The default score ignores an offset, so the picture does too.
    offset = pulses.min(1) if firmware.settings.kind == "paper" else (pulses - outputs).mean(1)
    return digitizer.pulses(outputs + offset[:, None])


def _layer_errors(
    design: Design[Config], firmware: FirmwareTagger, reference: FloatTagger, codes: np.ndarray
) -> list[dict[str, Any]]:
    """Each network's float twin is given the firmware's own input to it."""
    streams = firmware.streams(codes)
    networks = [(design.quantized_model, reference.autoencoder, streams.normalised)]
    if reference.filters is not None and streams.blocks is not None:
        networks += [(design.trained_file(QUANTIZED_FILTERS), reference.filters, streams.blocks)]
    rows = []
    for model_file, floating, inputs in networks:
        network = load_network(model_file)
        _, *outputs = floating.activations(network.inputs[0].values(inputs))
        names = [layer.output_name for layer in floating.layers]
        rows += layer_errors(network, streams.by_name, dict(zip(names, outputs, strict=True)))
    return rows


def _summary(design: Design[Config], findings: Findings) -> dict[str, Any]:
    settings, tolerance, tags = Settings.of(design), design.config.tolerance, findings.tags
    float_good = findings.float_scores <= settings.threshold
    agreement = float(np.mean(float_good == tags.good))
    worst_error = float(score_errors(findings.float_scores, tags.score, settings).max())
    return {
        "records": len(tags.good),
        "verdict_agreement": agreement,
        "passed": agreement >= tolerance.verdict_agreement and worst_error <= tolerance.score,
        "verdicts_differing": int(np.sum(float_good != tags.good)),
        "greatest_score_error": worst_error,
        "good": int(tags.good.sum()),
        "good_in_float": int(float_good.sum()),
        "flagged": int(np.count_nonzero(tags.flags)),
        "threshold": settings.threshold,
        "score": settings.kind,
    }

"""`compare`: the float reference beside the firmware, on every record."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.designs import Design
from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_folder
from pulsegate.files.reports import REPORT_FILES
from pulsegate.parallel import in_order

from ..config import Config
from ..firmware.agreement import FloatTagger, score_errors
from ..firmware.tagging import FirmwareTagger, Tags
from ..lines import line_summary
from ..settings import Settings
from ..signals.records import retraining_advice, spread_rows
from ..signals.source import RecordSource
from .report import Example, Findings, write_report
from .results import Totals, warn_of_misfit, with_energies
from .stages import latent_means, reconstructions, stage_errors

_WORST_RECORDS = 6
_LAYER_RECORDS, _LATENT_RECORDS = 256, 2000
_KEPT_FIELDS = (
    "score",
    "good",
    "flags",
    "judged",
    "grade",
    "baseline",
)  # the others would only take memory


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
    if files and not summary["fits_data"]:
        warn_of_misfit(findings.data, design, retraining_advice(design, files[0]))
    return summary


def _examine(design: Design[Config], source: RecordSource, jobs: int | None) -> Findings:
    firmware, reference = FirmwareTagger(design), FloatTagger(design)
    settings = firmware.settings
    start = max(settings.record_samples // 32, 1)

    def score(codes: np.ndarray) -> tuple[np.ndarray, Tags, np.ndarray]:
        tags = firmware.tag(codes)
        sums = np.array([codes[rows].sum(0, dtype=np.int64) for rows in (tags.whole, ~tags.good)])
        height = tags["height"] if "height" in tags.fields else np.ptp(codes.astype(int), axis=1)
        kept = {name: tags[name] for name in _KEPT_FIELDS if name in tags.fields}
        return reference.scores(codes, tags.score), Tags(kept | {"height": height}), sums

    floating, tagged, totals = [], [], np.zeros((2, settings.record_samples))
    for scores, tags, sums in in_order(score, source.chunks(), jobs):
        floating.append(scores)
        tagged.append(tags)
        totals += sums
    data, float_scores = (
        ", ".join(own.path.name for own in source.recordings),
        np.concatenate(floating),
    )
    tags = Tags.joined([*with_energies(tagged, [settings.learned.calibration], data)])
    averages = totals / np.maximum([[tags.whole.sum()], [(~tags.good).sum()]], 1)

    scored = np.flatnonzero(tags.flags == 0)
    by_score = scored[np.argsort(-float_scores[scored])]  # the firmware's saturate
    borderline = by_score[~tags.good[by_score]][_WORST_RECORDS:][-_WORST_RECORDS // 2 :]
    shown = np.r_[by_score[:_WORST_RECORDS], borderline]
    codes = source.codes(shown)
    examples = [
        Example(source.name(number), float(float_scores[number]), *curves)
        for number, *curves in zip(shown, codes, *reconstructions(firmware, codes), strict=True)
    ]
    kept = np.flatnonzero(tags.good)
    typical = kept if len(kept) else np.arange(len(tags.good))
    sample = source.codes(typical[spread_rows(len(typical), _LAYER_RECORDS)])
    plotted = scored[spread_rows(len(scored), _LATENT_RECORDS)]
    periods = {recording.sample_period_s for recording in source.recordings}
    return Findings(
        data=data,
        sample_period_s=periods.pop() if len(periods) == 1 else None,
        float_scores=float_scores,
        tags=tags,
        times_s=source.times_s(),
        worst=examples[:_WORST_RECORDS],
        borderline=examples[_WORST_RECORDS:],
        averages=averages - averages[:, :start].mean(1, keepdims=True),
        plotted=plotted,
        latents=latent_means(design, firmware, source.codes(plotted)),
        layers=stage_errors(design, firmware, reference, sample),
    )


def _summary(design: Design[Config], findings: Findings) -> dict[str, Any]:
    settings, tolerance, tags = Settings.of(design), design.config.tolerance, findings.tags
    float_good = findings.float_scores <= settings.threshold
    agreement = float(np.mean(float_good == tags.good))
    worst_error = float(score_errors(findings.float_scores, tags.score, settings).max())
    totals = Totals(settings)
    totals.add(tags)
    calibration = settings.learned.calibration
    return {
        "records": len(tags.good),
        "verdict_agreement": agreement,
        "passed": agreement >= tolerance.verdict_agreement and worst_error <= tolerance.score,
        "verdicts_differing": int(np.sum(float_good != tags.good)),
        "greatest_score_error": worst_error,
        "good": int(tags.good.sum()),
        "good_in_float": int(float_good.sum()),
        "flagged": totals.counts["flagged"],
        "unjudged": 0 if settings.dense else totals.counts["good"] - totals.counts["judged"],
        "fits_data": totals.fits(),
        "threshold": settings.threshold,
        "score": settings.kind,
        **(line_summary(calibration, tags["energy_ev"][tags.good]) if calibration else {}),
    }

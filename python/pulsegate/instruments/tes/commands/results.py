"""From a core's results to the columns, totals and OFF records that `run` gives."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.off import OffModel
from pulsegate.files.results import Columns

from ..config import Config
from ..energy import Calibration, EnergyScale
from ..firmware.tagging import Tags
from ..formats import MEASURES, REASONS
from ..kept import ShareKept
from ..reference import height_shares
from ..settings import FLAGS, Settings
from ..weight_files import read_pulse, read_weights

DECIMALS = {"arrival_samples": 4, "energy_ev": 3}

_FLAG_NAMES = np.array(
    [
        "+".join(flag for bit, flag in enumerate(FLAGS) if flags >> bit & 1)
        for flags in range(1 << len(FLAGS))
    ]
)
_REASON_NAMES = np.array(REASONS)
_AUTO, _CROWDED = (1 << FLAGS.index(name) for name in ("auto", "crowded"))
_JUMPED_SHARE = 0.05
_TYPICAL_PLACE = 0.5  # an OFF file has one projector, and the tagger one for each size
_OFF_EXTRAS = ("score", "good", "grade", "energy_ev")
_OFF_DESCRIPTION = (
    "pulsegate's tagger: baseline, height x arrival time, height, score, good, grade and any "
    "energy in eV. The height is corrected for arrival time, and its projector is that of a "
    "typical whole record. The last ones have no projector."
)


def result_columns(tags: Tags, numbers: np.ndarray, timestamps_s: np.ndarray | None) -> Columns:
    """`numbers` are the records' own; for an array's results, add `channel` and `frame`."""
    columns = {"record": numbers, "score": tags.score, "good": tags.good}
    if timestamps_s is not None:
        columns["timestamp_s"] = timestamps_s
    columns["flags"] = _FLAG_NAMES[tags.flags]
    if "height" in tags.fields:
        columns |= {name: tags[name] for name in ("height", "arrival_samples", "baseline")}
        columns["reason"] = _REASON_NAMES[tags["reason"]]
        columns |= {"judged": tags["judged"].astype(bool), "grade": tags["grade"]}
    if "energy_ev" in tags.fields:
        columns["energy_ev"] = tags["energy_ev"]
    return columns


def with_energies(
    tagged: Iterable[Tags], calibrations: Sequence[Calibration | None], data: object
) -> Iterator[Tags]:
    """Adds `energy_ev`, if any channel has a calibration. A flagged record has none."""
    if not any(calibrations):
        yield from tagged
        return
    scale, clean = EnergyScale(calibrations), np.zeros(len(calibrations), int)
    for tags in tagged:
        channel, whole = tags.fields.get("channel", 0 * tags.flags), tags.whole
        energy_ev = scale.energies(channel, tags["height"], tags["baseline"], whole)
        clean += np.bincount(channel[whole], minlength=len(clean))
        yield Tags({**tags.fields, "energy_ev": np.where(tags.flags, np.nan, energy_ev)})
    if jumped := int(np.sum(scale.jumped > _JUMPED_SHARE * clean)):
        logging.getLogger("pulsegate").warning(
            "%s: in %s of the channels the baseline is too far from that in training for a drift, "
            "as after a flux jump. `energy_ev` does not follow it there: calibrate again",
            *(data, jumped),
        )


@dataclass
class Totals:
    """Counts over all the results so far."""

    settings: Settings
    counts: Counter[str] = field(default_factory=Counter)
    kept: ShareKept = field(default_factory=ShareKept)

    def add(self, tags: Tags) -> None:
        self.counts.update(
            records=len(tags.flags),
            good=int(tags.good.sum()),
            flagged=int(np.count_nonzero(tags.flags)),
            untested=int(np.count_nonzero(tags.flags & (_AUTO | _CROWDED))),
        )
        if not self.settings.dense:
            self.counts["judged"] += int(tags["judged"][tags.good].sum())
            height, good, score = (
                v[tags.flags == 0] for v in (tags["height"], tags.good, tags.score)
            )
            self.kept.add(height, good, score / self.settings.learned.threshold)

    def summary(self, data: object) -> dict[str, int | float]:
        """Warns if the `data` are losing a band of heights, or a stretch of time."""
        counts = self.counts
        judged = {"judged_fraction": counts["judged"] / max(counts["good"], 1)}
        return {
            "records": counts["records"],
            "good": counts["good"],
            "good_fraction": counts["good"] / max(counts["records"], 1),
            "flagged": counts["flagged"],
            **({} if self.settings.dense else judged | self.kept.summary(data)),
        }

    def fits(self) -> bool:
        """False if under half as many pulses are good as in the design's training data."""
        pulses = self.counts["records"] - self.counts["untested"]
        return self.counts["good"] >= pulses * self.settings.learned.good_fraction / 2


def warn_of_misfit(data: object, design: Design[Config], remedy: str) -> None:
    logging.getLogger("pulsegate").warning(
        "%s: most records are bad, so %s does not fit these data. If it was not trained on this "
        "channel as it is now, %s",
        *(data, design.name, remedy),
    )


def off_model(
    design: Design[Config], period_s: float | None, channel: int, subframes: int = 1
) -> OffModel:
    settings = Settings.of(design)
    if settings.dense:
        raise PulsegateError(
            f"{design.name} has the dense network, which gives no heights for an OFF file: train "
            "the default `tes` on its data"
        )
    if not (period_s := period_s or settings.learned.sample_period_s):
        raise PulsegateError(
            "an OFF file states its sample period, and neither the data nor the design has one: "
            "put `sample_period_s` in a YAML file beside the data"
        )
    layout, pulse = settings.layout, read_pulse(design)
    *measures, heights = np.split(
        read_weights(design).measures.T.copy(), range(1, len(MEASURES) + 1)
    )
    filters = {name: own[0] for name, own in zip(MEASURES, measures, strict=True)}
    filters["height"] = height_shares(np.array(_TYPICAL_PLACE)) @ heights
    for name, weights in filters.items():  # the firmware takes the first block from all
        weights[0] += (name == "baseline") - weights.sum()
        filters[name] = layout.spread(weights / layout.lengths)
    filters["height"] /= filters["height"] @ pulse  # a projector can have no offset
    sign, delay = -1 if settings.digitizer.negative else 1, -np.gradient(pulse)
    lag = filters["lag"] - filters["lag"] @ pulse * filters["height"]
    none = np.zeros((3 + bool(settings.learned.calibration), layout.samples))
    projectors = np.vstack(
        [filters["baseline"], sign * lag / (lag @ delay), sign * filters["height"], none]
    )
    basis = np.vstack([np.ones(layout.samples), sign * delay, sign * pulse, none]).T
    presamples = settings.learned.presamples or layout.presamples
    return OffModel(projectors, basis, _OFF_DESCRIPTION, presamples, period_s, channel, subframes)


def off_records(model: OffModel, tags: Tags, frames: np.ndarray, posix_ns: np.ndarray) -> bytes:
    baseline, height = tags["baseline"], tags["height"]
    extras = [tags[name] for name in _OFF_EXTRAS[: len(model.projectors) - 3]]
    return model.records(
        frames,
        posix_ns,
        pretrigger_mean=baseline,
        pretrigger_delta=tags["pretrigger_delta"],
        residual_rms=np.sqrt(tags["residual_power"]),
        coefficients=np.transpose([baseline, height * tags["arrival_samples"], height, *extras]),
    )

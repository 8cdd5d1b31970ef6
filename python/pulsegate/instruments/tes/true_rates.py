"""What an array's results say of each channel: its photons, their grades and its health."""

from dataclasses import dataclass, field

import numpy as np

from .firmware.tagging import Tags
from .grades import GRADES, NO_ROOM, WHOLE
from .settings import FLAGS

_AUTO, _CROWDED = (1 << FLAGS.index(name) for name in ("auto", "crowded"))
_LONGEST_GAP_RECORDS = 4  # a longer gap may be a pause of the source, so it counts as only this
_PLAINLY_TWO = 2.0  # thresholds
_FEWEST = 8  # results, by which to call a channel ill
_LEAST_GOOD_SHARE = 0.1
_SIGMAS, _LEAST_OTHER_SHARE = 2.5, 0.01


@dataclass
class ChannelCounts:
    """Each channel's results must come in order."""

    resolving: np.ndarray  # frames, beyond which a channel's trigger parts any two pulses
    thresholds: np.ndarray
    record_samples: int
    sums: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._last = np.full(len(self.resolving), -(1 << 62))
        self._grades = np.zeros((len(self.resolving), GRADES), int)
        names = ("channel", "frame", "good", "flags", "grade", "judged", "score", "height")
        self.add(Tags(dict.fromkeys(names, np.zeros(0, int))))

    def add(self, tags: Tags) -> None:
        self._count(tags["channel"], records=np.ones(len(tags.flags)), good=tags.good)
        pulse = tags.flags & _AUTO == 0
        rows = np.flatnonzero(pulse)[
            np.argsort(tags["channel"][pulse].astype(np.int16), kind="stable")
        ]
        channel, frame, good, flags, grade, judged, score, height = (
            tags[name][rows]
            for name in ("channel", "frame", "good", "flags", "grade", "judged", "score", "height")
        )
        firsts, lasts = (np.diff(channel, **{end: -1}) != 0 for end in ("prepend", "append"))
        beyond = (
            frame
            - np.where(firsts, self._last[channel], np.roll(frame, 1))
            - self.resolving[channel]
        )
        self._last[channel[lasts]] = frame[lasts]
        longest, whole = _LONGEST_GAP_RECORDS * self.record_samples, grade == WHOLE
        self._grades += np.bincount(channel * GRADES + grade, minlength=self._grades.size).reshape(
            -1, GRADES
        )
        self._count(
            channel,
            long_gaps=beyond > 0,
            timed_gaps=(beyond > 0) & (beyond <= longest),
            timed_frames=beyond.clip(0, longest),
            good_judged=good & judged,
            whole_other=whole & (judged == 0),
            whole_two=whole & (judged == 1) & (score > _PLAINLY_TWO * self.thresholds[channel]),
            tested=flags & _CROWDED == 0,
            downward=(grade != NO_ROOM) & (height < 0),
        )

    def _count(self, channel: np.ndarray, **weights: np.ndarray) -> None:
        for name, own in weights.items():
            counted = np.bincount(channel, own, len(self.resolving)).astype(np.int64)
            self.sums[name] = self.sums.get(name, 0) + counted

    def photons(self) -> np.ndarray:
        """With those that came too close to another to have a result of their own.

        Photons come at random, so the gaps that the trigger resolves tell how many were shorter.
        """
        rate = self.sums["timed_gaps"] / np.maximum(self.sums["timed_frames"], self.record_samples)
        return np.maximum(
            self.sums["long_gaps"] * np.exp(rate * self.resolving), self._grades.sum(1)
        )

    def columns(self) -> dict[str, np.ndarray]:
        """A share of no photons is NaN."""
        sums, photons = self.sums, self.photons()
        with np.errstate(invalid="ignore", divide="ignore"):
            shares = self._grades / photons[:, None]
            # As many results hide a second photon as there are photons with no result.
            lone, whole = shares.sum(1), self._grades[:, WHOLE]
            # The efficiency is for sizes that the VAE knows, so photons of other sizes must not
            # lower it. Sums of two have such sizes too, unless the VAE has already rejected them.
            hidden = (1 - lone) * whole
            other = (sums["whole_other"] - (hidden - sums["whole_two"]).clip(0)) / (lone * whole)
            doubt = _SIGMAS * np.sqrt(hidden + 1) / (lone * whole) + _LEAST_OTHER_SHARE
            known = np.where(other > doubt, 1 - other, 1)
            efficiency = np.where(known > 0, sums["good_judged"] / (photons * known), np.nan)
        return {
            "photons": photons,
            **{f"grade_{grade}": shares[:, grade] for grade in range(GRADES)},
            "efficiency": efficiency.clip(max=1),
            "unjudged_efficiency": shares[:, WHOLE] * lone,
        }

    def health(self, stuck: np.ndarray) -> np.ndarray:
        """A word for each channel that is ill, and else an empty one."""
        measured = self._grades[:, :NO_ROOM].sum(1)
        inverted = (measured >= _FEWEST) & (2 * self.sums["downward"] > measured)
        rejecting = (self.sums["tested"] >= _FEWEST) & (2 * self.sums["good"] < self.sums["tested"])
        # Crowded records are no fault of a channel's, until there are next to no others.
        pulses = self._grades.sum(1)
        rejecting |= (pulses >= _FEWEST) & (self.sums["good"] < _LEAST_GOOD_SHARE * pulses)
        return np.select([stuck, inverted, rejecting], ["stuck", "inverted", "rejecting"], "")

"""The share of records that is kept, against height and against time."""

import logging
from dataclasses import dataclass, field

import numpy as np

PLAINLY_BAD = 10.0  # thresholds; beyond it, fixed point is also free to saturate

_BAND_RATIO, _HEIGHT_BANDS = 1.04, 320
_TIME_BANDS = 16
_FEWEST, _LEAST_SHARE = 40, 0.002  # of the records, in a band that counts
# Pile-up does not put so many of all records, and of the plainly bad ones, in one band.
_LINE_SHARE, _BAD_SHARE = 0.05, 0.25
_LOSS, _SIGMAS = 0.1, 4.0


@dataclass
class ShareKept:
    """Counts results in the order of their records."""

    # Rows of the good records, of all, and of those that are not plainly bad.
    by_height: np.ndarray = field(default_factory=lambda: np.zeros((3, _HEIGHT_BANDS), int))
    by_time: np.ndarray = field(default_factory=lambda: np.zeros((2, _TIME_BANDS), int))
    records: int = 0
    band_records: int = 1

    def add(self, height: np.ndarray, good: np.ndarray, thresholds: np.ndarray) -> None:
        """Of records with no flag. `thresholds` is each one's score over the threshold."""
        while self.records + len(good) > self.band_records * _TIME_BANDS:
            halved = self.by_time.reshape(2, -1, 2).sum(2)
            self.by_time = np.c_[halved, 0 * halved]
            self.band_records *= 2
        when = (self.records + np.arange(len(good))) // self.band_records
        band = (
            (np.log(height.clip(1)) / np.log(_BAND_RATIO)).astype(int).clip(max=_HEIGHT_BANDS - 1)
        )
        rows = (good, slice(None), good | (thresholds <= PLAINLY_BAD))
        self.by_height += [np.bincount(band[own], minlength=_HEIGHT_BANDS) for own in rows]
        self.by_time += [np.bincount(when[own], minlength=_TIME_BANDS) for own in rows[:2]]
        self.records += len(good)

    def summary(self, data: object) -> dict[str, float]:
        """The lowest share in any band. Warns of a band that is being lost."""
        good, every, doubtful = self.by_height
        # Between lines there may be only pile-up, which is rightly dropped.
        bad = every - doubtful
        lines = (every >= _LINE_SHARE * self.records) & (bad >= _BAD_SHARE * bad.sum())
        at_stake = np.asarray(np.where(lines & (2 * doubtful < every), every, doubtful))
        height = self._worst(good, at_stake)
        time = self._worst(*self.by_time)
        if height and height.lost:
            low, high = _BAND_RATIO ** np.array([height.band, height.band + 1])
            height.warn(
                data,
                f"at heights of {low:.0f} to {high:.0f} codes",
                "A line there reads too weak: train on data that hold it, as the detector is now",
            )
        if time and time.lost:
            start, stop = (
                min(n * self.band_records / self.records, 1) for n in (time.band, time.band + 1)
            )
            time.warn(
                data,
                f"from {start:.0%} to {stop:.0%} of the way through",
                "Unless the rate was higher then, the detector has changed: train on data "
                "from all of the run",
            )
        worst = {"least_kept_by_height": height, "least_kept_by_time": time}
        return {name: band.share for name, band in worst.items() if band}

    def _worst(self, good: np.ndarray, counted: np.ndarray) -> "_Band | None":
        bands = np.flatnonzero(counted >= max(_FEWEST, _LEAST_SHARE * self.records))
        if not len(bands):
            return None
        counts = counted[bands]
        shares = good[bands] / counts
        usual = np.quantile(shares, 0.75, weights=counts, method="inverted_cdf")
        spread = np.sqrt(2 * (usual * (1 - usual) + 1 / counts) / counts)
        lost = usual - shares > np.maximum(_LOSS * usual, _SIGMAS * spread)
        at = np.lexsort((shares, ~lost))[0]
        return _Band(int(bands[at]), float(shares[at]), float(usual), bool(lost[at]))


@dataclass(frozen=True)
class _Band:
    band: int
    share: float
    usual: float
    lost: bool

    def warn(self, data: object, where: str, remedy: str) -> None:
        logging.getLogger("pulsegate").warning(
            "%s: %.0f%% of the records %s are kept, and %.0f%% elsewhere. %s",
            *(data, 100 * self.share, where, 100 * self.usual, remedy),
        )

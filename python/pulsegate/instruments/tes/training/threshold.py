"""Set the cut from the scores of records that the model did not fit."""

import numpy as np

_TAIL_SHARE = 0.3
_OUTLIER_SCALES = 12.0  # an exponential tail reaches this far once in 300,000 records
_ENOUGH_BEYOND = 10


def keeping(scores: np.ndarray, fraction: float) -> float:
    """The score below which `fraction` of good pulses fall. A few of `scores` may be bad ones.

    With few records the quantile lies beyond them all. The logarithm of a good pulse's score has a
    nearly exponential upper tail, so that is fitted and followed.
    """
    logs = np.log(np.maximum(scores, 1e-30))
    median, quartile = np.quantile(logs, [0.5, 0.75])
    logs = logs[logs <= median + _OUTLIER_SCALES * (quartile - median) / np.log(2)]
    if fraction <= 1 - _TAIL_SHARE or len(logs) * (1 - fraction) >= _ENOUGH_BEYOND:
        return float(np.exp(np.quantile(logs, fraction)))
    start = np.quantile(logs, 1 - _TAIL_SHARE)
    scale = np.mean(logs[logs >= start] - start)
    return float(np.exp(start + scale * np.log(_TAIL_SHARE / (1 - fraction))))

import numpy as np
import pytest

from pulsegate.instruments.tes.training.threshold import keeping


def good_scores(rng, count):
    """Like the default score: a variance, and the square of the largest of several filters."""
    return 1 + np.max(rng.normal(size=(count, 20)) ** 2, axis=1) / 2


@pytest.mark.parametrize(("count", "fraction"), [(40, 0.99), (300, 0.99), (5000, 0.99), (300, 0.6)])
def test_the_cut_keeps_the_fraction_despite_bad_records(count, fraction):
    rng = np.random.default_rng(0)
    fresh = good_scores(rng, 100_000)
    cuts = [keeping(np.r_[good_scores(rng, count), 1e4, 1e6], fraction) for _ in range(50)]
    lost = np.median([np.mean(fresh > cut) for cut in cuts])
    assert (1 - fraction) / 5 < lost < (1 - fraction) * 1.2


def test_equal_scores_give_that_score():
    assert keeping(np.full(20, 3.0), 0.99) == pytest.approx(3)

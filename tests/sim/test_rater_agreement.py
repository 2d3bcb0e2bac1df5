import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from gaitgen_ext.metrics.agreement import bland_altman, cohen_kappa, fleiss_kappa, icc


def test_icc_matches_the_example_of_shrout_and_fleiss():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert (icc(ratings), icc(ratings, average=True)) == pytest.approx((0.29, 0.62), abs=0.005)


@pytest.mark.parametrize("ratings", [np.ones((5, 3)), np.array([[1, 2]]), np.array([[1], [2]]), np.empty((0, 2))])
def test_icc_is_undefined_without_variation_or_company(ratings):
    assert np.isnan(icc(ratings))


def test_limits_of_agreement():
    assert bland_altman(np.array([11, 22, 33]), np.array([10, 20, 30])) == pytest.approx((2, 0.04, 3.96))


@pytest.mark.parametrize("weights", [None, "quadratic"])
def test_kappa_matches_scikit_learn(weights):
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=80)
    rated = np.clip(truth + rng.integers(-1, 3, size=80), 0, 3)
    expected = cohen_kappa_score(truth, rated, weights=weights)
    assert cohen_kappa(confusion_matrix(truth, rated), quadratic=bool(weights)) == pytest.approx(expected)


def test_fleiss_kappa_by_hand():
    # 7 of the 9 pairs of raters agree, and by chance (5/9)² + (4/9)² would.
    assert fleiss_kappa(np.array([[0, 0, 0], [1, 1, 1], [0, 0, 1]])) == pytest.approx((63 - 41) / (81 - 41))

import numpy as np
from scipy import stats

from resonant.reports.curves import block_means, mean_and_spread


def test_the_band_is_students_interval_over_the_runs_that_have_a_value():
    runs = np.array([[1.0, 2, 7], [4, np.nan, np.nan], [6, 5, np.nan]])
    mean, spread = mean_and_spread(runs)
    np.testing.assert_allclose(mean, [11 / 3, 3.5, 7])
    for column, values in enumerate(([1, 4, 6], [2, 5])):
        interval = stats.ttest_1samp(values, 0).confidence_interval()
        np.testing.assert_allclose(mean[column] + [-spread[column], spread[column]], interval)
    assert np.isnan(spread[2])
    np.testing.assert_allclose(mean_and_spread(runs, "deviation")[1][0], np.std([1, 4, 6], ddof=1))


def test_block_means_keep_a_short_last_block():
    assert block_means([[1, 3, 5, 7, 10]], 2).tolist() == [[2, 6, 10]]

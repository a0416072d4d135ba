import numpy as np
import pytest
from scipy import stats

from faultdx.search.pruning import Pruning


def curves(starts, ends):
    """Best first, from logs of the objective halfway and at the end."""
    pairs = sorted(zip(ends, starts, strict=True))
    return [[(0.5, np.exp(start)), (1.0, np.exp(end))] for end, start in pairs]


def test_the_bar_is_where_a_regression_is_that_sure_of_a_worse_end():
    random = np.random.default_rng(0)
    starts = random.normal(size=12)
    finished = curves(starts, starts + 0.3 * random.normal(size=12))
    now, final = np.log([[each[0][1], each[1][1]] for each in finished]).T
    line = stats.linregress(now, final)
    residual = np.std(final - line.slope * now, ddof=2)
    for gap in np.linspace(0.01, 2, 80):
        error = np.sqrt(2 * residual**2 + (gap * line.stderr) ** 2)
        sure = stats.t.cdf(line.slope * gap / error, df=10)
        value = np.exp(now[:3].mean() + gap)
        assert Pruning().hopeless(0.5, value, finished) == (sure > 0.9)


@pytest.mark.parametrize(("telling", "fewest", "most"), [(0, 0, 0.02), (1, 0.75, 1)])
def test_it_prunes_as_much_as_a_start_tells_of_the_end(telling, fewest, most):
    random = np.random.default_rng(1)
    pruned = []
    for _ in range(200):
        starts, luck = random.normal(size=(2, 20))
        finished = curves(starts, telling * starts + 0.2 * luck)
        pruned.append(Pruning().hopeless(0.5, np.exp(random.normal()), finished))
    assert fewest <= np.mean(pruned) <= most


def test_a_trial_is_spared_without_grounds():
    finished, hopeless = curves(range(6), range(6)), Pruning().hopeless
    assert hopeless(0.5, 1000, finished) and hopeless(0.75, 1000, finished)
    assert not hopeless(0.5, 2, finished), "ahead of the leaders' mean"
    assert not hopeless(0.4, 1000, finished), "they have no check yet"
    assert not hopeless(1, 1000, finished), "it has finished"
    assert not hopeless(0.5, 1000, finished[:4]), "too few to learn from"
    assert not hopeless(0.5, 1000, curves([0] * 6, [0] * 6)), "they all tie"
    assert not hopeless(0.5, 0, curves([-np.inf] * 6, [-np.inf] * 6)), "all are perfect"
    assert not Pruning(after=0.6).hopeless(0.5, 1000, finished)
    assert not Pruning(enabled=False).hopeless(0.5, 1000, finished)

from collections import Counter

import numpy as np
import pytest

from faultdx.data.datasets.synthetic import load_synthetic
from faultdx.errors import UserError


def nearest_mean_accuracy(dataset, feature):
    """Fit class means on the first half of each recording, and score the second."""
    windows = np.array([each.signal[0, : 46 * 1024].reshape(46, -1) for each in dataset.recordings])
    labels = np.array([dataset.classes.index(each.label) for each in dataset.recordings])
    x = feature(windows)
    means = np.array([x[labels == n, :23].mean(axis=(0, 1)) for n in range(len(dataset.classes))])
    guesses = np.linalg.norm(x[:, 23:, None] - means, axis=-1).argmin(axis=-1)
    return np.mean(guesses == labels[:, None])


def test_every_class_has_several_units_at_several_speeds():
    dataset = load_synthetic(seconds=0.1)
    assert dataset.simulated
    assert dataset.classes == ("healthy", "inner_race", "outer_race", "ball")
    assert set(Counter(each.unit for each in dataset.recordings).values()) == {3}
    assert len({(each.label, each.unit) for each in dataset.recordings}) == 12
    conditions = {each.condition: each.rpm for each in dataset.recordings}
    assert conditions == {"1500rpm": 1500, "1800rpm": 1800, "2100rpm": 2100}
    assert len({each.digest for each in dataset.recordings}) == 36


@pytest.mark.parametrize(
    ("classes", "count"), [("gear", 5), ("combined", 9), (["cage", "ball"], 2)]
)
def test_classes_and_sizes_are_selectable(classes, count):
    dataset = load_synthetic(classes, channels=2, units=2, speeds=[900], seconds=0.1)
    assert len(dataset.classes) == count
    assert [each.signal.shape for each in dataset.recordings] == [(2, 1200)] * 2 * count


def test_the_seed_decides_the_data():
    first, again, other = (load_synthetic(seconds=0.1, seed=n).fingerprint for n in (0, 0, 1))
    assert first == again != other


def test_level_says_nothing_and_the_spectrum_not_everything():
    def bands(windows):
        power = np.abs(np.fft.rfft(windows)[..., 1:]) ** 2
        return np.log(power.reshape(*windows.shape[:2], 16, -1).mean(axis=-1))

    dataset = load_synthetic()
    assert nearest_mean_accuracy(dataset, lambda x: x.std(axis=-1, keepdims=True)) < 0.33
    assert 0.6 < nearest_mean_accuracy(dataset, bands) < 0.98


def test_a_size_past_the_limit_is_refused_at_once():
    with pytest.raises(UserError, match="limit is 1"):
        load_synthetic(units=1000, seconds=600)

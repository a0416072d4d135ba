import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from faultdx.preprocessing.scaling import FeatureScaler, WindowScaler

X = np.random.default_rng(0).normal(2, [[1], [5]], (9, 2, 50)).astype(np.float32)
CENTERED = X - X.mean(-1, keepdims=True)


def fitted(scaler, x=X):
    scaler.fit(torch.tensor(x).split(4))
    return scaler(torch.tensor(x)).numpy()


def zscore(axis):
    return (X - X.mean(axis, keepdims=True)) / X.std(axis, keepdims=True)


def minmax(axis):
    return (X - X.min(axis, keepdims=True)) / np.ptp(X, axis, keepdims=True)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("standard", zscore(-1)),
        ("center", CENTERED),
        ("minmax", minmax(-1)),
        ("dataset", CENTERED / CENTERED.std((0, 2), keepdims=True)),
        ("none", X),
    ],
)
def test_window_modes(mode, expected):
    assert_allclose(fitted(WindowScaler(mode, 2)), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("global", zscore((0, 2))), ("each", zscore(0)), ("minmax", minmax((0, 2))), ("none", X)],
)
def test_feature_modes(mode, expected):
    assert_allclose(fitted(FeatureScaler(mode, (2, 50))), expected, atol=1e-5)


@given(st.integers(-30, 30), st.integers(-(2**23), 2**23))
def test_unit_and_offset_do_not_change_a_standardised_window(exponent, offset):
    counts = torch.tensor(X * 20).round()  # an ADC's counts, exact in float32 at any such offset
    scaler = WindowScaler("standard", 2)
    assert_allclose(scaler((counts + offset) * 2.0**exponent), scaler(counts), atol=1e-5)


@given(st.floats(-1e9, 1e9), st.sampled_from(["standard", "center", "minmax", "dataset"]))
def test_flat_windows_become_zeros(level, mode):
    assert not fitted(WindowScaler(mode, 1), np.full((3, 1, 777), level, np.float32)).any()


@pytest.mark.parametrize("mode", ["global", "each", "minmax"])
@pytest.mark.parametrize("level", [0, 1e-6, 1e6])
def test_rounding_error_in_a_constant_feature_is_not_blown_up(mode, level):
    x = level * (1 + 1e-7 * np.sign(CENTERED))
    assert np.abs(fitted(FeatureScaler(mode, (2, 50)), x)).max() < 1e-5

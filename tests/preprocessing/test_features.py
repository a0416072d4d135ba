import numpy as np
import pytest
import torch
from scipy import signal, stats

from faultdx.preprocessing import Features

T = np.arange(2048)


def named(x, kind="full"):
    step = Features((1, len(x)), kind)
    values = step(torch.tensor(x).float()[None, None])[0, 0]
    return dict(zip(step.names, values.tolist(), strict=True))


def test_the_seven_of_a_modulated_sine():
    x = 3 * (1 + 0.5 * np.cos(2 * np.pi * T / 128)) * np.cos(2 * np.pi * T / 8)
    assert named(x, "seven") == pytest.approx(
        {
            "rms": 3 * np.sqrt(1.125 / 2),
            "peak": 4.5,
            "peak_to_peak": np.ptp(x),
            "spectral_amplitude": 3,
            "energy_factor": stats.kurtosis(x, fisher=False),
            "overshoot": 4.5 / abs(x).mean() - 1,
            "envelope_value": 1.5,
        },
        rel=1e-4,
    )


def test_time_and_spectrum_statistics_match_scipy():
    x = signal.lfilter([1], [1, -0.5], np.random.default_rng(0).gamma(2, size=1001))
    found, x = named(x), x - x.mean()
    power = signal.periodogram(x, window="hann")[1][1:]
    frequency = np.arange(1, 501) / 500
    expected = {
        "skewness": stats.skew(x),
        "log_kurtosis": np.log(stats.kurtosis(x, fisher=False)),
        "crest_factor": abs(x).max() / x.std(),
        "shape_factor": x.std() / abs(x).mean(),
        "impulse_factor": abs(x).max() / abs(x).mean(),
        "clearance_factor": abs(x).max() / np.sqrt(abs(x)).mean() ** 2,
        "spectral_centroid": np.average(frequency, weights=power),
        "spectral_spread": np.sqrt(np.cov(frequency, aweights=power, bias=True)),
        "spectral_entropy": stats.entropy(power, base=500),
        "spectral_flatness": stats.gmean(power**0.5) / (power**0.5).mean(),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=3e-3)


def test_modulation_shows_in_its_own_band_and_rate():
    found = named(
        (1 + 0.5 * np.cos(2 * np.pi * 20 * T / 2048)) * np.cos(2 * np.pi * T * 700 / 2048)
    )
    assert max(range(16), key=lambda band: found[f"band_{band}"]) == 700 // 64
    assert max(range(8), key=lambda rate: found[f"envelope_high_rate_{rate}"]) == 20 // 8
    assert found["envelope_high_line"] == pytest.approx(0.5, abs=1e-3)
    assert found["envelope_high_peak"] == pytest.approx(0.5, abs=1e-3)
    assert found["envelope_high_variation"] == pytest.approx(0.5 / np.sqrt(2), abs=1e-3)
    assert found["envelope_low_variation"] == found["envelope_mid_variation"] == 0

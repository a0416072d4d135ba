import numpy as np
import pytest
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from torch.nn.functional import adaptive_avg_pool1d, adaptive_avg_pool2d

from faultdx.preprocessing import CWT, STFT, STransform
from faultdx.preprocessing.filterbank import pooling


def signals(samples):
    """Noise, a chirp, and impacts that ring, as (3, samples)."""
    t = np.arange(samples)
    noise = np.random.default_rng(0).normal(size=samples)
    ringing = np.exp(-(t % 111) / 12) * np.sin(1.6 * t)
    return np.stack([noise, signal.chirp(t, 0.01, samples, 0.45), ringing])


def error(step, x, magnitudes):
    """The worst signal's relative RMS difference from exact (signals, rows, samples) magnitudes."""
    image = step(torch.tensor(x).float()[None])[0]
    exact = adaptive_avg_pool2d(torch.tensor(magnitudes), image.shape[1:])
    return ((image - exact).norm(dim=(1, 2)) / exact.norm(dim=(1, 2))).max()


@given(st.integers(1, 300), st.integers(1, 70))
def test_pooling_matches_torch(length, size):
    x = torch.arange(length).sin()[None]
    torch.testing.assert_close(x @ pooling(length, size), adaptive_avg_pool1d(x, size))


@pytest.mark.parametrize("wavelet", ["cmor1.5-1.0", "morl", "cgau4"])
@pytest.mark.parametrize(("samples", "size"), [(1024, (32, 32)), (401, (34, 34)), (2000, (20, 7))])
def test_cwt_matches_pywt(wavelet, samples, size):
    x, step = signals(samples), CWT((3, samples), 12_000, size, wavelet, log=False)
    coefficients, _ = pywt.cwt(x, step.scales, wavelet, method="fft", precision=16)
    assert error(step, x, abs(coefficients).swapaxes(0, 1)) < 0.02


def test_a_tone_lights_the_row_of_its_frequency():
    tone = torch.sin(2 * torch.pi * 800 * torch.arange(1024) / 12_000)
    image = CWT((1, 1024), 12_000, (6, 8), low_hz=100, high_hz=3200)(tone[None, None])[0, 0]
    assert image.argmax(dim=0).tolist() == [3] * 8  # rows at 100, 200, 400, 800, ... Hz


@pytest.mark.parametrize(("samples", "frame"), [(1024, None), (401, 32), (1156, 256)])
def test_stft_matches_scipy(samples, frame):
    x, step = signals(samples), STFT((3, samples), frame=frame, log=False)
    window = signal.get_window("hann", frame or 68)
    frames = signal.ShortTimeFFT(window, 1, 1, scale_to="magnitude").stft(x, p0=0, p1=samples)
    assert error(step, x, 2 * abs(frames[:, 1:])) < 0.01


def test_stransform_matches_stockwells_formula():
    x, step = signals(600), STransform((3, 600), (16, 20), log=False)
    # Zeros make his circular form linear. Past four rows, each row is the one voice at its centre.
    spectrum, shift = np.fft.fft(x, 2048), np.fft.fftfreq(2048, 1 / 2048)
    voices = [
        np.fft.ifft(np.roll(spectrum, -n, axis=-1) * np.exp(-2 * (np.pi * shift / n) ** 2))
        for n in range(4 * 64 + 32, 1024, 64)
    ]
    assert error(lambda x: step(x)[:, :, 4:], x, abs(np.stack(voices, axis=1)[..., :600])) < 0.01


def test_stransform_misses_no_tone_between_its_low_rows():
    frequencies = torch.linspace(0.004, 0.1, 60)[:, None, None]
    tones = torch.sin(2 * torch.pi * frequencies * torch.arange(2048))
    assert STransform((1, 2048), log=False)(tones)[..., 17].amax(dim=-1).min() > 0.05

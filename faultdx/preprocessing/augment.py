"""Random changes to batches of raw training windows, (batch, channels, samples).

Each stands for something that differs between machines but says nothing of their health. All are
relative to a window's own level and leave its offset alone, so they suit any unit.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from faultdx.components import Count, NonNegative, Share
from faultdx.preprocessing.scaling import TINY, centered, rms

NEPERS_PER_DB = math.log(10) / 20


def _uniform(x: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    """One draw a window, (batch, 1, 1)."""
    return x.new_empty(len(x), 1, 1).uniform_(low, high)


def _at_level(x: Tensor, level: Tensor) -> Tensor:
    return x * (level / rms(x).clamp_min(TINY))


def _smooth_gains(x: Tensor, spread_db: float | Tensor, knots: int) -> Tensor:
    """A random curve over each channel's one-sided spectrum, (batch, channels, bins)."""
    levels = x.new_empty(*x.shape[:2], knots).normal_() * (spread_db * NEPERS_PER_DB)
    return interpolate(levels, x.shape[-1] // 2 + 1, mode="linear", align_corners=True).exp()


def add_noise(x: Tensor, snr_db: Tensor, colored: float) -> Tensor:
    """`x` plus Gaussian noise at `snr_db`, (batch, 1, 1), white but for a `colored` share.

    Coloured noise is uneven, may slope down by up to 4 dB an octave, and may stop short of the top of
    the band, as noise does that went through the same filters as the signal.
    """
    frequency = torch.linspace(0, 1, x.shape[-1] // 2 + 1, device=x.device)
    slope = (-0.7 * _uniform(x, -1, 1).relu() * (frequency + 0.003).log()).exp()
    gains = _smooth_gains(x, _uniform(x, 0, 8), 6) * slope * (frequency < _uniform(x, 0.6, 1.3))
    gains = gains.where(_uniform(x) < colored, 1.0) * (frequency > 0)
    spectrum = torch.view_as_complex(x.new_empty(*gains.shape, 2).normal_()) * gains
    level = rms(centered(x)) * (-snr_db * NEPERS_PER_DB).exp()
    return x + _at_level(torch.fft.irfft(spectrum, x.shape[-1]), level)


class Crop(nn.Module):
    """Start each window at a random sample. The learner does it, as it holds the recordings."""

    moves_windows = True

    def forward(self, x: Tensor, rpm: Tensor) -> tuple[Tensor, Tensor]:
        return x, rpm


class Noise(nn.Module):
    """Add noise to a `share` of the windows, at an SNR drawn evenly from a range."""

    def __init__(
        self, snr_db: tuple[float, float] = (-6.0, 12.0), share: Share = 0.75, colored: Share = 0.5
    ) -> None:
        super().__init__()
        self.snr_db, self.share, self.colored = sorted(snr_db), share, colored

    def forward(self, x: Tensor, rpm: Tensor) -> tuple[Tensor, Tensor]:
        snr_db = _uniform(x, *self.snr_db).where(_uniform(x) < self.share, math.inf)
        return add_noise(x, snr_db, self.colored), rpm


class Equalizer(nn.Module):
    """Filter by a random smooth curve, as another sensor, mounting or load would. Keeps the RMS."""

    def __init__(self, spread_db: NonNegative = 5.0, knots: Count = 8) -> None:
        super().__init__()
        self.spread_db, self.knots = spread_db, knots

    def forward(self, x: Tensor, rpm: Tensor) -> tuple[Tensor, Tensor]:
        wave = centered(x)
        spectrum = torch.fft.rfft(wave) * _smooth_gains(x, self.spread_db, self.knots)
        filtered = _at_level(torch.fft.irfft(spectrum, x.shape[-1]), rms(wave))
        return filtered + x.mean(dim=-1, keepdim=True), rpm

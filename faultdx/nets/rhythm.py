"""An expert on how often impacts come, which is what carries over to other bearings."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from faultdx.nets.base import Classifier
from faultdx.preprocessing.fourier import ifft, modulus, rfft

_BAND_BINS = 512  # In a band of the spectrum, and so the points in its envelope.
_MOST_BANDS = 16
_FLAT_STRETCHES = 64
_SLOWEST_CYCLES = 3  # In a window.
_POINTS, _SHIFTS = 256, 16
_TINY = 1e-6

SHORTEST = 2 * _FLAT_STRETCHES * 4


class RhythmExpert(Classifier):
    """Convolutions along the log-frequency axis of the envelope spectrum and of the spectrum.

    On that axis a change of speed only slides the pattern of harmonics and sidebands, and pooling
    forgets where it lay. So it works in shaft orders without being told the speed.
    """

    taper: Tensor
    log_axis: Tensor

    def __init__(self, channels: int, samples: int, classes: int) -> None:
        super().__init__()
        self.bins = samples // 2 // _FLAT_STRETCHES * _FLAT_STRETCHES
        self.bands = min(2 ** max(int(math.log2(self.bins / _BAND_BINS)), 0), _MOST_BANDS)
        points = self.bins // self.bands
        self.cycles = min(points, _BAND_BINS) // 2
        self.register_buffer("taper", torch.hann_window(points), persistent=False)
        self.register_buffer("log_axis", _log_axis(self.cycles), persistent=False)
        layers: list[nn.Module] = [nn.BatchNorm1d(2 * channels)]
        for inputs, outputs, stride in (2 * channels, 16, 4), (16, 32, 2), (32, 32, 2):
            convolution = nn.Conv1d(inputs, outputs, 9, stride, padding=4, bias=False)
            layers += [convolution, nn.BatchNorm1d(outputs), nn.ReLU()]
        self.body = nn.Sequential(*layers)
        self.head = nn.Linear(32, classes)

    def features(self, x: Tensor) -> Tensor:
        """(batch, channels, samples), standardised -> (batch, 32)."""
        # Random shifts teach it the positions between the strides.
        shift = int(torch.randint(_SHIFTS, ())) if self.training else _SHIFTS // 2
        return self.body(self.spectra(x)[..., shift : shift + _POINTS]).amax(dim=2)

    def spectra(self, x: Tensor) -> Tensor:
        """Each channel's envelope spectrum, then each one's spectrum, on the log axis."""
        spectrum = rfft(x)[:, :, : self.bins]
        # Flattening lets a weak resonance count as much as a loud tone.
        stretches = spectrum.flatten(2).unflatten(2, (_FLAT_STRETCHES, -1))
        power = stretches.square().mean(dim=3, keepdim=True)
        flat = stretches * (power + 1e-4 * power.mean(dim=2, keepdim=True) + _TINY).rsqrt()
        bands = flat.flatten(2).unflatten(2, (self.bands, -1, 2))
        envelope = modulus(ifft(bands)).mean(dim=2)
        envelope = (envelope - envelope.mean(dim=2, keepdim=True)) * self.taper
        # Padding halves the step, so that a line looks the same wherever it falls.
        lines = modulus(rfft(pad(envelope, (0, len(self.taper))))[:, :, : 2 * self.cycles])
        tones = modulus(spectrum[:, :, : self.cycles]).repeat_interleave(2, dim=2)
        both = torch.cat([lines, tones], dim=1)
        both = both / (both.mean(dim=2, keepdim=True) + _TINY)
        return (both.square() @ self.log_axis).sqrt().log1p()


def _log_axis(cycles: int) -> Tensor:
    """Triangles that average a spectrum in steps of half a cycle, (2 × cycles, points)."""
    centres = np.geomspace(2 * _SLOWEST_CYCLES, 2 * cycles - 1, _POINTS + _SHIFTS)
    widths = np.maximum(np.gradient(centres), 1)
    weights = np.maximum(1 - abs(np.arange(2 * cycles)[:, None] - centres) / widths, 0)
    return torch.from_numpy(weights / weights.sum(axis=0)).float()

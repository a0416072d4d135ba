"""Pooled magnitudes of a bank of filters: the engine of the time-frequency images.

A narrow filter's output changes slowly in magnitude, so it is computed only every few samples, as
a strided convolution. One matrix then interpolates those magnitudes and averages them into columns.
No FFT is involved, so any window length is as quick and exports as well as a power of two.
"""

from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from faultdx.preprocessing.scaling import log_magnitude

TURN = 0.45
"""How far, in radians, the spread of a filter's frequencies may turn its output in one stride."""
NEGLIGIBLE = 1e-4
"""Taps under this share of a filter's largest are cut from its ends."""


def pooling(length: int, size: int) -> Tensor:
    """The (length, size) matrix that averages as `adaptive_avg_pool1d` does."""
    position, edges = torch.arange(length)[:, None], torch.arange(size + 1) * length
    inside = (position >= edges[:-1] // size) & (position < -(-edges[1:] // size))
    return inside / inside.sum(dim=0)


def _strides(kernels: np.ndarray) -> list[int]:
    """For each filter, the power of two of samples between outputs that its bandwidth allows."""
    energy = (np.abs(kernels) ** 2).sum(axis=1)
    likeness = np.abs((kernels[:, 1:] * kernels[:, :-1].conj()).sum(axis=1)) / energy
    spread = np.sqrt(-2 * np.log(likeness.clip(1e-9, 1 - 1e-12)))  # radians a sample
    return [2 ** int(np.log2(max(1, TURN / each))) for each in spread]


class _Group(nn.Module):
    """Filters that share a stride: (signals, 1, samples) -> (signals, filters, columns)."""

    weight: Tensor
    pool: Tensor

    def __init__(self, kernels: np.ndarray, stride: int, pool: Tensor) -> None:
        super().__init__()
        size = np.abs(kernels)
        kept = np.flatnonzero((size > NEGLIGIBLE * size.max(axis=1, keepdims=True)).any(axis=0))
        middle = kernels.shape[1] // 2
        first, last = min(int(kept[0]), middle), max(int(kept[-1]), middle)
        taps = kernels[:, first : last + 1]
        weight = torch.tensor(np.concatenate([taps.real, taps.imag]), dtype=torch.float32)

        time = torch.arange(len(pool))
        node, share = time // stride, (time % stride / stride)[:, None]
        nodes = int(node[-1]) + 2
        weights = torch.zeros(nodes, pool.shape[1])
        weights.index_add_(0, node, pool * (1 - share)).index_add_(0, node + 1, pool * share)

        self.stride = stride
        self.padding = (middle - first, last - middle + (nodes - 1) * stride + 1 - len(pool))
        self.register_buffer("weight", weight[:, None], persistent=False)
        self.register_buffer("pool", weights, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        parts = functional.conv1d(functional.pad(x, self.padding), self.weight, stride=self.stride)
        real, imaginary = parts.chunk(2, dim=1)
        return (real * real).addcmul_(imaginary, imaginary).sqrt_() @ self.pool


class FilterBank(nn.Module):
    """An image of filters' magnitudes, averaged to (rows, columns). Zeros lie beyond the window.

    `kernels` is (filters, taps), lowest frequency first, with an odd number of taps centred on the
    output's time. `rows` is the (filters, rows) matrix that averages filters into rows.
    """

    rows: Tensor

    def __init__(
        self,
        kernels: np.ndarray,
        rows: Tensor,
        input_shape: tuple[int, ...],
        columns: int,
        log: bool,
    ) -> None:
        super().__init__()
        channels, samples = input_shape
        pool = pooling(samples, columns)
        # Past half a column, a longer stride saves little and blurs the columns together.
        longest = max(1, samples // columns // 2)
        strides = [min(stride, longest) for stride in _strides(kernels)]
        self.groups = nn.ModuleList(
            _Group(kernels[list(members)], stride, pool)
            for stride, members in groupby(range(len(kernels)), key=strides.__getitem__)
        )
        self.register_buffer("rows", rows.T.contiguous(), persistent=False)
        self.output_shape = (channels, rows.shape[1], columns)
        self.log = log

    def forward(self, x: Tensor) -> Tensor:
        """(batch, channels, samples) -> (batch, channels, rows, columns)."""
        signals = x.reshape(-1, 1, x.shape[-1])
        image = self.rows @ torch.cat([group(signals) for group in self.groups], dim=1)
        image = image.reshape(-1, *self.output_shape)
        return log_magnitude(image) if self.log else image

"""Fourier transforms in a form that exports to ONNX: complex values as (..., 2) real pairs."""

import torch
from torch import Tensor


def rfft(x: Tensor) -> Tensor:
    """The one-sided transform along the last axis: (..., n) -> (..., n // 2 + 1, 2)."""
    return torch.view_as_real(torch.fft.rfft(x))


def ifft(pairs: Tensor) -> Tensor:
    """The complex inverse transform, without its 1/n: (..., n, 2) -> (..., n, 2)."""
    values = torch.view_as_complex(pairs.contiguous())
    return torch.view_as_real(torch.fft.ifft(values, norm="forward"))


def modulus(pairs: Tensor) -> Tensor:
    """(..., 2) -> (...)."""
    squares = pairs.square()
    return (squares[..., 0] + squares[..., 1]).sqrt()

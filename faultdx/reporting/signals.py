"""Waveforms and spectra, side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.signal import periodogram

from faultdx.reporting.plots import styled

_MOST_ROWS = 16
_COLUMNS = 1500
_SEGMENT, _MOST_SEGMENTS = 4096, 256


class Trace(NamedTuple):
    name: str
    signal: np.ndarray
    """(samples,)."""
    sample_rate_hz: float | None


@styled
def signals_figure(title: str, traces: Sequence[Trace]) -> Figure:
    """A row a trace. Without a rate, the axes count samples."""
    shown = traces[:_MOST_ROWS]
    figure = Figure(figsize=(10, 0.6 + 1.7 * len(shown)))
    cut = f" (the first {len(shown)} of {len(traces)})" if len(shown) < len(traces) else ""
    figure.suptitle(title + cut)
    for trace, (left, right) in zip(
        shown, figure.subplots(len(shown), 2, squeeze=False), strict=True
    ):
        rate_hz = trace.sample_rate_hz
        at, values = _outline(trace.signal)
        left.plot(at / (rate_hz or 1), values, linewidth=0.5)
        left.set(xlabel="time (s)" if rate_hz else "sample", ylabel="amplitude")
        left.set_title(trace.name, loc="left")
        right.plot(*spectrum_db(trace.signal, rate_hz or 1), linewidth=0.7)
        right.set(xlabel=f"frequency ({'Hz' if rate_hz else 'cycles a sample'})", ylabel="PSD (dB)")
        left.margins(x=0)
        right.margins(x=0)
    return figure


def spectrum_db(signal: np.ndarray, sample_rate_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and the power density averaged over segments from the whole signal."""
    length = min(_SEGMENT, len(signal))
    segments = signal[: len(signal) // length * length].reshape(-1, length)
    spread = segments[:: -(-len(segments) // _MOST_SEGMENTS)].astype(np.float64)
    frequencies, power = periodogram(spread, sample_rate_hz, "hann")
    return frequencies[1:], 10 * np.log10(power.mean(axis=0)[1:] + 1e-30)


def _outline(signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest of each stretch, so that no impact is lost from a long signal."""
    starts = np.arange(0, len(signal), -(-len(signal) // _COLUMNS))
    extremes = np.minimum.reduceat(signal, starts), np.maximum.reduceat(signal, starts)
    return starts.repeat(2), np.column_stack(extremes).ravel()

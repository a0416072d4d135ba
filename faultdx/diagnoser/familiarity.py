"""Tell input that is unlike the training data, about which a classifier's confidence says nothing.

It looks at the signal, not at the network, so it works alike for every model.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faultdx.data.folds import Span
from faultdx.data.recording import Recording
from faultdx.diagnoser.design import Design

_FRAME, _BANDS, _MOST_FRAMES = 256, 32, 512
_MOST_REFERENCES = 1000
_FLOOR = 1e-5
_FEWEST_LEVELS = 12


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The spectral shapes of the training signals, and how far from them is still ordinary."""

    references: np.ndarray
    """(references, channels * bands), in dB."""
    limit_db: float
    band_share: float

    @classmethod
    def fit(
        cls, design: Design, train: Sequence[Span], validation: Sequence[Span]
    ) -> "Familiarity":
        share = 2 * (design.lowpass_hz or 0) / design.sample_rate_hz or 0.8
        kept = train[:: -(-len(train) // _MOST_REFERENCES)]
        references = np.stack([_shape(span, share) for span in kept])
        distances = [_distances(references, _shape(span, share)).min() for span in validation]
        return cls(references, max(2 * float(np.quantile(distances, 0.95)), 4.0), share)

    def doubt(self, recording: Recording, span: Span) -> str | None:
        """Why a recording is unfamiliar, or None. `span` is the signal as the model sees it."""
        distance_db = _distances(self.references, _shape(span, self.band_share)).min()
        if distance_db > self.limit_db:
            return f"its spectrum is {distance_db:.1f} dB from the nearest in training"
        return None


def _shape(span: Span, band_share: float) -> np.ndarray:
    length = min(_FRAME, span.samples)
    count = min(2 * span.samples // length, _MOST_FRAMES)
    starts = np.linspace(0, span.samples - length, count).astype(int)
    frames = span.signal[:, starts[:, None] + np.arange(length)].astype(np.float64)
    frames -= frames.mean(axis=-1, keepdims=True)
    power = (np.abs(np.fft.rfft(frames * np.hanning(length), _FRAME)) ** 2).mean(axis=1)
    edges = np.linspace(1, band_share * _FRAME / 2, _BANDS + 1).astype(int)
    bands = np.add.reduceat(power, edges, axis=1)[:, :-1] / np.maximum(np.diff(edges), 1)
    bands /= bands.mean(axis=1, keepdims=True) + np.finfo(float).tiny
    level_db = 10 * np.log10(bands + _FLOOR)
    return (level_db - level_db.mean(axis=1, keepdims=True)).ravel().astype(np.float32)


def _distances(references: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return np.sqrt(((references - shape) ** 2).mean(axis=1))

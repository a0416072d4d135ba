"""Batched torch transforms, the same for training, prediction and export."""

from faultdx.preprocessing.pipeline import Pipeline
from faultdx.preprocessing.shapes import Fold, Raw
from faultdx.preprocessing.spectra import EnvelopeSpectrum, Spectrum
from faultdx.preprocessing.timefrequency import CWT, STFT, STransform

__all__ = [
    "CWT",
    "STFT",
    "EnvelopeSpectrum",
    "Fold",
    "Pipeline",
    "Raw",
    "STransform",
    "Spectrum",
]

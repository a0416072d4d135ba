"""The default network: small experts on different spectra of a window, and a gate between them.

A network that is trained in noise learns the few strong bands that survive it, and those are the
bands that change most with speed. One that is trained without noise carries over to other speeds,
but fails in the faintest hiss. So each kind is trained apart, and the gate learns which to trust.
Both know a bearing by its sound; a rhythm expert adds what holds for other bearings too.
"""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, interpolate

from faultdx.components import Count, NonNegative, Positive, Share
from faultdx.errors import UserError
from faultdx.nets.base import Classifier, Shape, describe
from faultdx.nets.rhythm import SHORTEST, RhythmExpert
from faultdx.preprocessing.augment import amplitude, draw, noise_like
from faultdx.preprocessing.fourier import rfft
from faultdx.preprocessing.scaling import standardized

_FLOOR = 1e-4  # Power is 1 on average, so whatever is 40 dB down counts as silence.
_SEGMENT_FRAMES = 16
_MOST_SEGMENTS = 4
_LONG_FRAME = 1024
_CHUNK_VALUES = 2**18
_QUIET_SHARE = 0.85  # Of the vote when the gate is open: the other experts can still break a tie.
_TRUSTED_SNR_DB = 10.0
_TRACE_SNR_DB = (30.0, 70.0)
_RHYTHM_S = 0.15  # A shorter window holds too few turns to show sidebands.


class SpectralExperts(nn.Module):
    """Takes standardised waveforms, (channels, samples)."""

    def __init__(
        self,
        input_shape: Shape,
        classes: int,
        sample_rate_hz: Positive,
        width: Count = 64,
        snr_db: tuple[float, float] = (-7.0, 35.0),
        band_dropout: Share = 0.2,
        rhythm_weight: NonNegative = 0.5,
        label_smoothing: Share = 0.05,
    ) -> None:
        super().__init__()
        if len(input_shape) != 2 or input_shape[1] < 16:
            raise UserError(
                f"This model takes waveforms of 16 samples or more, not {describe(input_shape)}. "
                "Use preprocessing=raw, or for images a model such as model=cnn_cwt."
            )
        channels, samples = input_shape
        self.snr_db, self.label_smoothing = sorted(snr_db), label_smoothing
        # A higher rate buys finer bands and shorter frames in equal parts.
        frame = 2 ** round(math.log2(sample_rate_hz) / 2)
        frame = min(max(frame, 64), 2 ** int(math.log2(samples / 4)))
        segments = min(max(samples // (_SEGMENT_FRAMES * frame), 1), _MOST_SEGMENTS)
        self.segments, self.segment = segments, samples // segments
        self.short = _Power(self.segment, frame, tapered=1.0)
        self.middle = _Power(self.segment, 2 * frame, tapered=1.0)
        self.long = _Power(self.segment, min(self.segment, _LONG_FRAME), tapered=0.25)

        bands = channels * self.short.bands
        self.quiet = _FrameExpert(bands, width, classes, band_dropout)
        self.fine = _FrameExpert(channels * self.middle.bands, width, classes, band_dropout)
        self.noisy = _FrameExpert(bands, width, classes, 0.0)
        self.lines = _SpectrumExpert(channels * self.long.bands, 2 * width, classes)
        self.gate = _SpectrumExpert(bands, 32, 1)
        self.rhythm_weight = rhythm_weight
        has_rhythm = rhythm_weight > 0 and samples >= max(_RHYTHM_S * sample_rate_hz, SHORTEST)
        self.rhythm = RhythmExpert(channels, samples, classes) if has_rhythm else None

    def forward(self, x: Tensor) -> Tensor:
        """(batch, channels, samples) -> (batch, classes)."""
        if self.training or torch.compiler.is_exporting() or x.device.type != "cpu":
            return self._scores(x)
        # Nearly twice as fast in chunks whose spectra stay in the CPU's cache.
        size = max(_CHUNK_VALUES // math.prod(x.shape[1:]), 1)
        return torch.cat([self._scores(chunk) for chunk in x.split(size)])

    def _scores(self, x: Tensor) -> Tensor:
        quiet, fine, noisy, lines, gate = (part.head(seen) for part, seen in self._views(x))
        trust = _QUIET_SHARE * gate.sigmoid()
        votes = trust * _agreed(quiet, fine) + (1 - trust) * _agreed(noisy, lines)
        scores = (votes + 1e-6).log()
        if self.rhythm:
            scores = scores + self.rhythm_weight * self.rhythm(x)
        # A common level changes no probability, but lets the scores serve an agent as values.
        return scores + lines.mean(dim=1, keepdim=True)

    def features(self, x: Tensor) -> Tensor:
        """The experts' last hidden layers, side by side."""
        rhythm = [self.rhythm.features(x)] if self.rhythm else []
        return torch.cat([seen for _, seen in self._views(x)[:-1]] + rhythm, dim=1)

    def loss(self, x: Tensor, labels: Tensor, class_weights: Tensor) -> tuple[Tensor, Tensor]:
        """A loss for each expert, so that none can lean on another, and one for the gate."""
        error = partial(cross_entropy, weight=class_weights, label_smoothing=self.label_smoothing)
        low, high = self.snr_db
        snr_db = low + (high - low) * draw(x) ** 3  # Mostly loud, which takes longest to learn.
        loud = amplitude(snr_db)
        loss = x.new_zeros(())
        if self.rhythm:
            # It is small and reads whole windows, so half of the batch is enough; half in noise.
            half = x[::2]
            half = half.addcmul(noise_like(half, colored=0.5), loud[::2] * (draw(half) < 0.5))
            loss = error(self.rhythm(half), labels[::2])

        # One segment stands for the window, so a long window trains as fast as a short one.
        start = int(torch.randint(x.shape[-1] - self.segment + 1, ()))
        x = standardized(x[..., start : start + self.segment])
        noise = noise_like(x, colored=0.5)
        in_noise = x.addcmul(noise, loud) * (1 + loud.square()).rsqrt()
        power = self.short(in_noise)
        noisy_levels = power.log()
        # A trace of noise keeps the quiet experts from relying on an empty band staying empty.
        x = x.addcmul(noise, amplitude(draw(x, *_TRACE_SNR_DB)))
        levels = self.short(x).log()

        with torch.no_grad():
            copes = self.quiet.eval()(noisy_levels).argmax(dim=1) == labels
        self.quiet.train(self.training)
        # In loud noise a right answer is luck.
        copes &= snr_db.flatten() > _TRUSTED_SNR_DB
        opens = self.gate(torch.cat([levels.mean(dim=1), noisy_levels.mean(dim=1)]))[:, 0]
        should_open = torch.cat([torch.ones_like(copes), copes]).float()

        scores = (
            self.quiet(levels),
            self.fine(self.middle(x).log()),
            self.noisy(_root(power)),
            self.lines(_root(self.long(in_noise).mean(dim=1))),
        )
        loss = loss + binary_cross_entropy_with_logits(opens, should_open)
        return loss + sum(error(each, labels) for each in scores), scores[0]

    def _views(self, x: Tensor) -> list[tuple[Classifier, Tensor]]:
        """Each expert, then the gate, with its features averaged over the window's segments."""
        if self.segments > 1:
            x = x[..., : self.segments * self.segment].unflatten(2, (self.segments, self.segment))
            x = standardized(x.transpose(1, 2).flatten(0, 1))
        power = self.short(x)
        levels = power.log()
        inputs = (
            (self.quiet, levels),
            (self.fine, self.middle(x).log()),
            (self.noisy, _root(power)),
            (self.lines, _root(self.long(x).mean(dim=1))),
            (self.gate, levels.mean(dim=1)),
        )
        return [
            (part, part.features(spectra).unflatten(0, (-1, self.segments)).mean(dim=1))
            for part, spectra in inputs
        ]


def _agreed(first: Tensor, second: Tensor) -> Tensor:
    """Two experts' scores as one set of probabilities."""
    return ((first + second) / 2).softmax(dim=1)


def _root(power: Tensor) -> Tensor:
    """Compresses like a log, but leaves the troughs, which noise fills, little say."""
    return power.sqrt().sqrt()


class _Power(nn.Module):
    """Power spectra of frames that overlap by about half and reach both ends of the input.

    (batch, channels, samples) -> (batch, frames, channels × bands), with frames in pairs.
    `tapered` is the share of a frame under the window's slopes: 1 gives Hann's.
    """

    taper: Tensor

    def __init__(self, samples: int, frame: int, tapered: float) -> None:
        super().__init__()
        frames = 2 * max(round(samples / frame - 0.5), 1)
        self.frame, self.bands = frame, frame // 2 + 1
        self.hop = max((samples - frame) // (frames - 1), 1)
        self.covered = min(frame + (frames - 1) * self.hop, samples)
        time = (torch.arange(frame) + 0.5) / frame
        edge = (2 * torch.minimum(time, 1 - time) / tapered).clamp(max=1)
        taper = torch.sin(edge * math.pi / 2).square()
        self.register_buffer("taper", taper / math.sqrt(frame), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        frames = x[..., : self.covered].unfold(2, self.frame, self.hop).transpose(1, 2)
        real, imaginary = rfft(frames * self.taper).unbind(dim=-1)
        return (real * real).addcmul_(imaginary, imaginary).add_(_FLOOR).flatten(2)


def _layer(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)]


def _scaler(bands: int) -> nn.Module:
    # The large epsilon keeps a band that was empty in training from being amplified without bound.
    return nn.BatchNorm1d(bands, eps=1e-3, affine=False)


class _SpectrumExpert(Classifier):
    """One hidden layer on one spectrum, (batch, bands)."""

    def __init__(self, bands: int, width: int, classes: int) -> None:
        super().__init__()
        self.body = nn.Sequential(_scaler(bands), *_layer(bands, width))
        self.head = nn.Linear(width, classes)


class _FrameExpert(Classifier):
    """Describes each frame, then each pair of frames, and pools over time: (batch, frames, bands).

    It learns how impacts ring, not how often they come, and so depends little on speed.
    """

    def __init__(self, bands: int, width: int, classes: int, band_dropout: float) -> None:
        super().__init__()
        self.width, self.band_dropout = width, band_dropout
        self.scaler = _scaler(bands)
        self.frames = nn.Sequential(*_layer(bands, width))
        self.pairs = nn.Sequential(*_layer(2 * width, width))
        self.head = nn.Linear(2 * width, classes)

    def features(self, x: Tensor) -> Tensor:
        _, frames, bands = x.shape
        x = self.scaler(x.flatten(0, 1))
        if self.training and self.band_dropout:
            # Neighbouring bands say much the same, so they are dropped in stretches.
            kept = x.new_empty(len(x) // frames, 1, 16).bernoulli_(1 - self.band_dropout)
            x = (x.view(-1, frames, bands) * interpolate(kept, bands)).flatten(0, 1)
        x = self.pairs(self.frames(x).view(-1, 2 * self.width)).view(-1, frames // 2, self.width)
        return torch.cat([x.mean(dim=1), x.amax(dim=1)], dim=1)

"""Search one stretch of signal for each fault's family of lines."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from faultdx.preprocessing.bands import Spectra, band_edges, demodulate_bank, noise_floor
from faultdx.preprocessing.lines import (
    HARMONICS,
    PRESENT,
    SLIP,
    Lines,
    SmearedLines,
    family,
    find_lines,
    line_width,
    near_multiples,
    score_family,
    sideband_spacing,
)

SIGNIFICANT = 3.0
"""The score from which lines count: noise reaches it in at most one recording in a thousand."""
DEEP = 0.2
"""The depth from which pulses are damage. Sound bearings ring faintly at the same rates."""
SPEED_ERROR = 0.05
MAINS_ERROR = 0.005
WIDTHS = (0.0, 0.003, 0.01)
"""Lines are sought sharp, and smeared this far to either side by slip or changing speed."""
_MOST_LEVELS = 6

Reader = Callable[[Tensor], Lines]
"""The lines at given bins, as `Lines.at`."""


@dataclass(frozen=True)
class Evidence:
    """The best case for one fault."""

    fault: str
    score: float
    """Minus log10 of the chance that noise gives such lines anywhere in the search."""
    whitened_score: float
    """The same in the pre-whitened bands alone, where tones can't beat with each other."""
    depth: float
    """The share of the band's power that pulses at this rate, from 0 to 1."""
    amplitude: float
    """The RMS of those pulses, in the signal's unit."""
    frequency_hz: float
    expected_hz: float
    harmonics: int
    sidebands: int
    knocks: bool
    """Whether the harmonics go on as those of sharp knocks do. Asked only of the cage."""
    band_hz: tuple[float, float]
    whitened: bool
    band: int
    """Its row in the search's bank."""
    width: float

    @property
    def significant(self) -> bool:
        return self.score >= SIGNIFICANT

    @property
    def deep(self) -> bool:
        return self.significant and self.depth >= DEEP and self.knocks


class Search:
    """The envelope spectra of a stretch, (samples,), and the families of lines in them."""

    def __init__(
        self,
        signal: np.ndarray,
        sample_rate_hz: float,
        rpm: float,
        orders: Mapping[str, float],
        mains_hz: Sequence[float] = (50, 60),
        stretches: int = 1,
    ) -> None:
        self.orders, self.stretches = orders, stretches
        self.seconds = len(signal) / sample_rate_hz
        self.turns = rpm / 60 * self.seconds
        fastest = max(orders.values()) * self.turns
        self.bins = int((HARMONICS * fastest + self.turns) * (1 + SLIP + SPEED_ERROR)) + 8
        # The narrowest bands still hold three harmonics of the fastest defect.
        self.levels = min(max(int(len(signal) / 2 / (4 * fastest)).bit_length(), 1), _MOST_LEVELS)
        self.bands_hz = np.array(band_edges(self.levels)) * sample_rate_hz / 2
        reach = max(50, int(1.5 * self.turns))
        x = torch.tensor(signal, dtype=torch.float32)[None]
        self.bank = demodulate_bank(x, self.levels, self.bins, reach)

        # Shaft and mains lines are in the plain spectrum, the envelopes, or both.
        self.whole = find_lines(self.bank.spectra)
        sources = [self.whole, _plain_lines(x, self.bins, reach)]
        shaft = _fundamental(sources, self.turns, SPEED_ERROR, _shaft_harmonics(orders))
        self.shaft = (shaft or self.turns) / self.turns
        """The shaft's speed as its lines show it, over the given one."""
        spacings = [self.shaft * self.turns] + [
            _fundamental(sources, hz * self.seconds, MAINS_ERROR, range(1, 13)) for hz in mains_hz
        ]
        self.discounted = near_multiples(self.bins, torch.tensor([*filter(None, spacings)]))
        self.discounted = self.discounted.any(0, keepdim=True)

    def evidence(self, *, discount: bool = True, most: int = 4) -> list[Evidence]:
        """The `most` strongest faults' evidence, in order. A line counts for one fault only."""
        taken = self.discounted & discount
        found: list[Evidence] = []
        lines = self._lines(taken)
        while rest := self.orders.keys() - {each.fault for each in found}:
            cases = [self._best(fault, lines) for fault in self.orders if fault in rest]
            cases.sort(key=_rank, reverse=True)
            if not cases[0].significant or len(found) + 1 in (most, len(self.orders)):
                return (found + cases)[:most]
            found.append(cases[0])
            taken = taken | self._explained(cases[0])
            lines = self._lines(taken)
        return found

    def _lines(self, taken: Tensor) -> dict[float, Reader]:
        """A reader of the lines of each width, without those `taken`."""
        smeared = SmearedLines(self.bank.spectra, taken)
        sharp = self.whole.without(taken)
        return {width: partial(smeared.at, width=width) if width else sharp.at for width in WIDTHS}

    def _best(self, fault: str, lines: Mapping[float, Reader]) -> Evidence:
        """A fault's strongest family, passing over those that are part of a denser one."""
        passed: list[float] = []
        while True:
            best = max(
                (self._match(fault, lines[each], each, passed) for each in WIDTHS), key=_rank
            )
            if not best.score or not self._in_denser_family(best, lines[best.width]):
                return best
            passed.append(best.frequency_hz / best.expected_hz)

    def _match(self, fault: str, lines: Reader, width: float, passed: list[float]) -> Evidence:
        """The best band and slip for a fault's family, away from the slips `passed`."""
        rate = self.orders[fault] * self.turns
        step = max(0.7 / (HARMONICS * rate), width / 3)  # Less than a line's width, at the last.
        low, high = min(1, self.shaft) * (1 - SLIP), max(1, self.shaft) * (1 + SLIP)
        slips = torch.linspace(low, high, math.ceil((high - low) / step) + 1)
        found = lines(family(fault, self.orders, slips, self.shaft)[None] * self.turns)
        surprise, depths = (each[0] for each in score_family(found))
        tries = surprise.numel() * len(WIDTHS) * len(self.orders) * self.stretches
        scores = (surprise - math.log(tries)).clamp(min=0) / math.log(10)
        for slip in passed:
            scores[:, (slips - slip).abs() < max(2 / rate, 0.01)] = 0
        deep = (scores >= SIGNIFICANT) & (depths >= DEEP)
        merit = (scores * depths + 1e-9 * surprise) * (deep | ~deep.any())
        band, at = divmod(int(merit.argmax()), len(slips))
        recorded = len(self.bands_hz)
        clear = (scores[:, at] > 0).view(2, recorded).any(0)
        pulsed = depths[:recorded, at] * self.bank.variance[0, :recorded] * clear
        present = found.surprise[0, band, :, at] > PRESENT
        low_hz, high_hz = self.bands_hz[band % recorded]
        return Evidence(
            fault=fault,
            score=float(scores[band, at]),
            whitened_score=float(scores[recorded:, at].max()),
            depth=float(depths[band, at]),
            amplitude=float(pulsed.max().sqrt()),
            frequency_hz=rate * float(slips[at]) / self.seconds,
            expected_hz=rate / self.seconds,
            harmonics=int(present[:HARMONICS].sum()),
            sidebands=int(present[HARMONICS:].sum()),
            knocks=fault != "cage" or self._knocks(rate * slips[at], band, depths[band, at], lines),
            band_hz=(float(low_hz), float(high_hz)),
            whitened=band >= recorded,
            band=band,
            width=width,
        )

    def _knocks(self, rate: Tensor, band: int, depth: Tensor, lines: Reader) -> bool:
        """Whether the next harmonics are there too, and at least half as deep."""
        higher = lines(rate * torch.arange(HARMONICS + 1, 2 * HARMONICS + 1)[None, :, None])
        surprise, depths = (each[0, band].median() for each in higher)
        return bool(surprise > PRESENT and depths > depth / 2)

    def _in_denser_family(self, case: Evidence, lines: Reader) -> bool:
        """Whether these are just every k-th line of something slower, such as another shaft."""
        rate = case.frequency_hz * self.seconds
        # A ball's strikes alternate between the races, so it has lines at half its rate too.
        least = 3 if case.fault == "ball" else 2
        parts = torch.arange(least, max(6, math.ceil(4 * rate / self.turns)))
        # The lines midway between harmonics, where true sidebands are weakest.
        midway = torch.stack([parts // 2, (parts + 1) // 2]) / parts
        between = (torch.arange(3)[:, None, None] + midway).flatten(0, 1) * rate
        found = lines(between[None])
        depth = (found.depth * (found.surprise > PRESENT))[0, case.band]
        return bool((depth.median(0).values > 0.7 * case.depth).any())

    def _explained(self, case: Evidence) -> Tensor:
        """The bins of a fault's harmonics and all their sidebands."""
        rate = case.frequency_hz * self.seconds
        # Even a fixed defect is modulated at shaft speed, by unbalance or a loose fit.
        spacing = (sideband_spacing(case.fault, self.orders) or 1) * self.shaft * self.turns
        index = torch.arange(self.bins)
        sides = torch.arange(-4, 5)[:, None] * spacing * (case.fault != "cage")
        if case.fault == "ball":
            rate /= 2
        distance = (index - sides - ((index - sides) / rate).round() * rate).abs()
        last = self.bins if case.knocks else (HARMONICS + 0.5) * rate
        return (distance < line_width(index) + case.width * index).any(0) & (index < last)


def _rank(case: Evidence) -> tuple[bool, float]:
    return case.deep, case.score * case.depth


def _plain_lines(x: Tensor, bins: int, reach: int) -> Lines:
    """The lines in the spectrum of the signal itself."""
    x = x.double() - x.double().mean()
    power = torch.fft.rfft(x / x.std() * torch.hann_window(x.shape[-1]))[None, :, :bins].abs() ** 2
    floor, count = noise_floor(power.float(), reach)
    return find_lines(Spectra(power.float(), floor, count, torch.tensor(2.0)))


def _shaft_harmonics(orders: Mapping[str, float]) -> list[int]:
    """Those that no defect's harmonics could pass for."""
    near = [round(each) for each in orders.values() if abs(round(each) / each - 1) < 0.08]
    return [k for k in range(1, 13) if k <= 2 or all(k % each for each in near)]


def _fundamental(
    sources: Sequence[Lines], nominal: float, error: float, harmonics: Sequence[int]
) -> float | None:
    """The spacing, in bins and within `error` of `nominal`, of a family that is surely there."""
    steps = math.ceil(3 * nominal * error * max(harmonics))
    spacings = nominal * (1 + error * torch.linspace(-1, 1, 2 * steps + 1))
    bins = (torch.tensor(harmonics)[:, None] * spacings)[None]
    surprise = torch.cat([each.at(bins).surprise[0] for each in sources])
    # Each harmonic may show in a band of its own, at the price of having looked in all.
    best = (surprise.amax(0) - math.log(len(surprise)) - PRESENT).clamp(min=0)
    # Low harmonics are the surest, and of two families the one nearer to the given rate.
    doubt = ((spacings / nominal - 1) / error).square()
    total = (best.log1p() * torch.tensor(harmonics)[:, None].rsqrt()).sum(0) - doubt
    at = total.argmax()
    return float(spacings[at]) if best[:, at].sum() > math.log(len(spacings)) + PRESENT else None

"""A rolling bearing's geometry, and the rates at which its defects are struck."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Bearing:
    """A bearing whose inner race turns with the shaft.

    Defect rates are orders: multiples of the shaft's rotation frequency, without slip.
    """

    balls: int
    ball_diameter_mm: float
    pitch_diameter_mm: float
    contact_angle_deg: float = 0.0

    @property
    def ftf(self) -> float:
        """Turns of the cage (the fundamental train frequency)."""
        return (1 - self._ratio) / 2

    @property
    def bpfo(self) -> float:
        """Balls passing a point on the outer race."""
        return self.balls * self.ftf

    @property
    def bpfi(self) -> float:
        """Balls passing a point on the inner race."""
        return self.balls * (1 - self.ftf)

    @property
    def bsf(self) -> float:
        """Spins of a ball. A defect on it strikes at twice this rate, once on each race."""
        return self.pitch_diameter_mm / (2 * self.ball_diameter_mm) * (1 - self._ratio**2)

    @property
    def _ratio(self) -> float:
        cosine = math.cos(math.radians(self.contact_angle_deg))
        return self.ball_diameter_mm / self.pitch_diameter_mm * cosine


SKF_6205 = Bearing(balls=9, ball_diameter_mm=7.94, pitch_diameter_mm=39.04)

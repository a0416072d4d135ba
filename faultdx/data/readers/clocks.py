"""Tell a clock from a signal, and read a sample rate and any gaps from it."""

import numpy as np

_GLANCE = 4096


def counts(values: np.ndarray) -> bool:
    """Whether a column only counts up or down, apart from wrapping round, as no vibration does."""
    # The start settles it for nearly every signal, without a pass over the whole.
    for part in (values[:_GLANCE], values):
        rises = np.count_nonzero(part[1:] > part[:-1])
        falls = np.count_nonzero(part[1:] < part[:-1])
        if min(rises, falls) * 50 > max(rises, falls):
            return False
    # A sensor that is dead but for one step is still a sensor.
    return bool(max(rises, falls) > 1)


def ticks(values: np.ndarray) -> bool:
    """Whether a column holds whole numbers that seldom change, as a clock's hours do."""
    part = values[:_GLANCE]
    changes = np.count_nonzero(part[1:] != part[:-1])
    return bool(changes <= 1 + len(part) / 100 and (part == np.round(part)).all())


def first_break(times: np.ndarray) -> int | None:
    """The first sample that doesn't follow on from the one before, allowing for rounding."""
    if (missing := np.flatnonzero(~np.isfinite(times))).size:
        return max(int(missing[0]), 1)
    steps = np.diff(times)
    if (backwards := np.flatnonzero(steps < 0)).size:
        return int(backwards[0]) + 1
    step = float(steps.mean())
    jumps = np.flatnonzero(steps > 1.5 * step)
    if not jumps.size:
        return None
    grain = _grain(times, jumps)
    # Where the grain is the step itself, as at 10 kHz with four decimals, nothing was rounded.
    grain[np.abs(grain / step - 1) < 0.02] = 0
    gaps = jumps[steps[jumps] > step + 1.01 * grain]
    return int(gaps[0]) + 1 if gaps.size else None


def rate_of(times_s: np.ndarray) -> float | None:
    """The rate of an unbroken clock, or None if it is rounded too coarsely to tell."""
    duration_s = float(times_s[-1] - times_s[0])
    if duration_s <= 0:
        return None
    stray_s = np.abs(times_s - np.linspace(times_s[0], times_s[-1], len(times_s))).max()
    doubt = 2 * float(stray_s) / duration_s + 1e-9
    return roundest((len(times_s) - 1) / duration_s, doubt) if doubt < 2e-3 else None


def roundest(rate_hz: float, doubt: float = 5e-6) -> float:
    """The rate with the fewest digits within a relative `doubt`: 1 / 1.52588e-5 is 65,536."""
    rounded = (float(f"{rate_hz:.{digits}g}") for digits in range(1, 12))
    return next((each for each in rounded if abs(each - rate_hz) <= doubt * rate_hz), rate_hz)


def _grain(times: np.ndarray, at: np.ndarray) -> np.ndarray:
    """What the times just after each index were rounded to: a power of ten, or a float32's step."""
    near = times[np.clip(at[:, None] + 1, 0, len(times) - 8) + np.arange(8)]
    near[:, 0] = times[at + 1]
    grain = np.zeros(len(at))
    slack = 8 * np.spacing(np.abs(near))
    for power in 10.0 ** np.arange(-9, 4):
        stray = np.abs(near - np.round(near / power) * power)
        grain[(stray <= slack).all(axis=1)] = power
    single = near.astype(np.float32)
    was_single = (single == near).all(axis=1)
    return np.where(was_single, np.maximum(grain, np.spacing(np.abs(single[:, -1]))), grain)

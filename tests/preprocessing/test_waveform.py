import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from faultdx.preprocessing import WaveformImage


@given(st.integers(2, 300), st.integers(2, 40))
def test_matches_a_line_drawn_column_by_column(samples, columns):
    x = np.random.default_rng(samples).normal(size=samples)
    depth = 15 * (x.max() - x) / np.ptp(x)
    edges, rows = np.linspace(0, samples - 1, columns + 1), np.arange(16)
    image = WaveformImage((1, samples), (16, columns), "window")(
        torch.tensor(x).float()[None, None]
    )
    for column in range(columns):
        times = np.arange(samples).clip(edges[column], edges[column + 1])
        line = np.interp(times, np.arange(samples), depth)
        ink = np.minimum(line.max() + 1, rows + 1) - np.maximum(line.min(), rows)
        np.testing.assert_allclose(image[0, 0, :, column], ink.clip(0), atol=1e-3)


def test_a_shared_axis_keeps_amplitude_and_ignores_one_spike():
    sine = torch.sin(torch.arange(2000.0))[None, None]
    training = 4 * sine.repeat(200, 1, 1)
    training[0, 0, 0] = 1000
    step = WaveformImage((1, 2000))
    step.fit(training)
    ink = step(torch.cat([sine, 4 * sine, 99 * sine])).mean(dim=(1, 2, 3))
    np.testing.assert_allclose(ink, [0.25, 1, 1], atol=0.02)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from faultdx import Recording, UserError
from faultdx.data.folds import Span, covered_seconds
from faultdx.data.noise import with_noise
from faultdx.data.windows import Windowing, Windows, few_shots, to_score


def ramp(samples, label="a", channels=1):
    values = np.arange(channels * samples, dtype=np.float32).reshape(channels, samples)
    return Recording(values, 1000, f"{label}.csv", label=label)


@given(st.integers(0, 50), st.integers(16, 400), st.integers(16, 80), st.integers(1, 90))
def test_windows_are_the_right_samples_or_refused(start, samples, length, hop):
    span = Span(ramp(500, channels=2), start, start + samples)
    if samples < length:
        with pytest.raises(UserError, match=r"a\.csv.*shorter than the window"):
            Windows.every(hop, [span], length)
        return
    expected = np.lib.stride_tricks.sliding_window_view(span.signal, length, axis=1)[:, ::hop]
    read = np.concatenate([x for x, _ in Windows.every(hop, [span], length).batches()])
    np.testing.assert_array_equal(read, expected.transpose(1, 0, 2))


def test_short_signals_overlap_and_long_ones_are_capped():
    windowing = Windowing(per_class=100, max_per_class=300)
    for samples, expected in [(2000, 100), (12_800, 200), (100_000, 300)]:
        spans = tuple(Span.of(ramp(samples, label)) for label in "ab")
        counts = np.bincount(windowing.to_train(spans, 64, "ab").labels)
        assert counts == pytest.approx([expected] * 2, rel=0.05)


def test_overlapping_test_windows_are_not_counted_as_independent():
    windows = to_score([Span.of(ramp(640))], 64, "a")
    assert (len(windows), windows.independent) == (73, 10)


def test_a_length_in_seconds_follows_the_rate_and_the_room():
    windowing = Windowing(length=None, seconds=0.3)
    assert [windowing.samples(rate, 10**6) for rate in (12_000, 51_200)] == [4096, 16_384]
    assert windowing.samples(51_200, room=1536) == 1024


def test_few_shots_cover_only_their_windows_and_nest():
    spans = tuple(Span.of(ramp(2000, label)) for label in "ab")
    few, more = (few_shots(spans, 100, "ab", shots, seed=1) for shots in (3, 8))
    assert covered_seconds(few) == pytest.approx(2 * 3 * 0.1)
    assert set(few) < set(more)
    with pytest.raises(UserError, match="more than the 20 separate"):
        few_shots(spans, 100, "ab", 21, seed=1)


@pytest.mark.parametrize(
    ("kind", "slope", "kurtosis"), [("white", 0, 0), ("pink", -1, 0), ("impulsive", 0, 297)]
)
def test_noise_has_its_level_colour_and_tails(kind, slope, kurtosis):
    clean = (5 + np.sin(np.arange(2**17) / 7) * [[1], [30]]).astype(np.float32)
    span = Span.of(Recording(clean, 1000, "x"))
    noise = with_noise(span, kind, -4, seed=0).signal - clean
    assert 10 * np.log10(clean.var(axis=1) / noise.var(axis=1)) == pytest.approx(-4, abs=0.01)
    frequencies, power = signal.welch(noise[0], nperseg=1024)
    fitted = np.polyfit(np.log(frequencies[4:-1]), np.log(power[4:-1]), 1)[0]
    assert fitted == pytest.approx(slope, abs=0.05)
    assert stats.kurtosis(noise[0]) == pytest.approx(kurtosis, rel=0.25, abs=0.3)


def test_noise_depends_on_the_span_and_seed_alone():
    span = Span(ramp(1000), 100, 900)
    first, again, other = (with_noise(span, "white", 0, seed).signal for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal as sps
from scipy.stats import kurtosis

from faultdx.data.bearings import Bearing
from faultdx.data.simulator import PINION_TEETH, STATES, simulate
from faultdx.errors import UserError

RATE_HZ = 12000


def order_spectrum(signal, rpm):
    levels = np.abs(np.fft.rfft((signal - signal.mean()) * np.hanning(len(signal))))
    return np.fft.rfftfreq(len(signal), 1 / RATE_HZ) / (rpm / 60), levels


def envelope_spectrum(state, rpm, **settings):
    band = sps.butter(4, [2200, 4500], "bandpass", fs=RATE_HZ, output="sos")
    signal = simulate(state, rpm=rpm, **settings)[0]
    return order_spectrum(np.abs(sps.hilbert(sps.sosfilt(band, signal))), rpm)


def prominence(spectrum, order, within=0.05):
    orders, levels = spectrum
    distance = np.abs(orders - order)
    return levels[distance < within].max() / np.median(levels[distance < 2])


@pytest.mark.parametrize(("rpm", "unit"), [(1200, 0), (1800, 1), (2700, 2)])
@pytest.mark.parametrize(
    ("state", "order"),  # The orders that CWRU publishes for the 6205.
    [("outer_race", 3.5848), ("inner_race", 5.4152), ("ball", 4.7135)],
)
def test_the_strongest_envelope_line_is_the_defects(state, order, rpm, unit):
    orders, levels = envelope_spectrum(state, rpm, unit=unit)
    searched = (orders > 1.5) & (orders < 6.2)
    assert orders[searched][levels[searched].argmax()] == pytest.approx(order, rel=0.012)


def test_a_cage_fault_strikes_once_a_cage_turn():
    assert prominence(envelope_spectrum("cage", 1800), 0.3983, within=0.01) > 8


def test_the_orders_follow_the_bearing():
    uer204 = Bearing(balls=8, ball_diameter_mm=7.92, pitch_diameter_mm=34.55)
    spectrum = envelope_spectrum("outer_race", 2100, bearing=uer204)
    assert prominence(spectrum, 3.083) > 3 * prominence(spectrum, 3.5848)


def test_the_load_zone_modulates_only_a_defect_that_moves():
    inner, outer = envelope_spectrum("inner_race", 1800), envelope_spectrum("outer_race", 1800)
    assert min(prominence(inner, 5.4152 + side) for side in (-1, 1)) > 6
    assert max(prominence(outer, 3.5848 + side) for side in (-1, 1)) < 4


@pytest.mark.parametrize("unit", range(4))
def test_a_healthy_machine_has_no_defect_lines(unit):
    spectrum = envelope_spectrum("healthy", 1800, unit=unit)
    assert max(prominence(spectrum, order) for order in (3.5848, 5.4152, 4.7135)) < 4


def test_gear_faults_show_their_classical_signs():
    def line(state, order):
        return prominence(order_spectrum(simulate(state)[0], 1800), order, within=0.15)

    assert line("healthy", PINION_TEETH) > 20
    assert line("eccentric_gear", PINION_TEETH + 1) > 20 > 5 > line("healthy", PINION_TEETH + 1)
    assert line("worn_gear", 4 * PINION_TEETH) > 3 * line("healthy", 4 * PINION_TEETH)
    for state in ("chipped_tooth", "broken_tooth"):
        assert prominence(envelope_spectrum(state, 1800), 1) > 8
        assert kurtosis(simulate(state)[0]) > 1 > kurtosis(simulate("healthy")[0])


@given(
    state=st.sampled_from(STATES),
    rpm=st.floats(60, 30000),
    rate_hz=st.floats(1000, 50000),
    snr_db=st.floats(-100, 100),
)
def test_any_machine_has_the_same_level(state, rpm, rate_hz, snr_db):
    signal = simulate(
        state, rpm=rpm, seconds=0.1, sample_rate_hz=rate_hz, snr_db=snr_db, channels=2
    )
    assert (signal.shape, signal.dtype) == ((2, round(0.1 * rate_hz)), np.float32)
    np.testing.assert_allclose(np.sqrt(np.mean(signal**2, axis=1)), 1, rtol=1e-4)


def test_seeds_repeat_and_differ():
    first = simulate("ball", seconds=0.2, unit=1, seed=2)
    np.testing.assert_array_equal(first, simulate("ball", seconds=0.2, unit=1, seed=2))
    assert not np.allclose(first, simulate("ball", seconds=0.2, unit=1, seed=3))
    assert not np.allclose(first, simulate("ball", seconds=0.2, unit=2, seed=2))


def test_an_unknown_state_is_refused():
    with pytest.raises(UserError, match="Did you mean outer_race"):
        simulate("outer")

import numpy as np
import pytest

from faultdx.data.assemble import assemble
from faultdx.data.recording import Recording
from faultdx.data.resample import conform
from faultdx.errors import UserError


def recording(label, rate_hz=12000, shape=(1, 4000)):
    values = np.random.default_rng(list(str(label).encode())).standard_normal(shape, np.float32)
    return Recording(values, rate_hz, f"{label}.csv", label=label)


def test_one_rate_leaves_recordings_untouched():
    given = [recording("worn"), recording("new")]
    dataset = assemble("mine", given)
    assert dataset.recordings == tuple(given)
    assert (dataset.classes, dataset.lowpass_hz, dataset.notes) == (("new", "worn"), None, ())


def test_classes_select_and_order():
    given = [recording("a"), recording("b", 8000), recording("10")]
    dataset = assemble("mine", given, classes=["a", 10])
    assert dataset.classes == ("a", "10")
    assert [each.label for each in dataset.recordings] == ["a", "10"]
    assert dataset.lowpass_hz is None  # The recording that was left out has no say.


@pytest.mark.parametrize(
    ("asked_hz", "rate_hz", "lowpass_hz"),
    [(None, 12000, 5000), (6000, 6000, 2500), (48000, 48000, 5000)],
)
def test_mixed_rates_become_one_that_a_model_can_repeat(asked_hz, rate_hz, lowpass_hz):
    given = [recording("a", 48000), recording("b", 12000)]
    dataset = assemble("mine", given, sample_rate_hz=asked_hz)
    assert (dataset.sample_rate_hz, dataset.lowpass_hz) == (rate_hz, lowpass_hz)
    assert f"low-passed alike at {lowpass_hz} Hz" in dataset.notes[0]
    for original, trained_on in zip(given, dataset.recordings, strict=True):
        again = conform(original, dataset.sample_rate_hz, dataset.lowpass_hz)
        np.testing.assert_array_equal(again.signal, trained_on.signal)


def test_a_plain_vector_becomes_one_float32_channel():
    mine = Recording(np.arange(50), 12000, "mine", label="b")
    signal = assemble("mine", [recording("a"), mine]).recordings[1].signal
    assert (signal.shape, signal.dtype) == ((1, 50), np.float32)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_located(bad):
    broken = recording("b", shape=(2, 100))
    broken.values[1, 41] = bad
    with pytest.raises(UserError, match=f"b.csv holds {bad} at sample 42 of channel 2"):
        assemble("mine", [recording("a", shape=(2, 100)), broken])


@pytest.mark.parametrize(
    ("recordings", "classes", "message"),
    [
        ([], None, "no recordings"),
        ([recording("a"), recording("b")], [], "data.classes is empty"),
        ([recording("inner"), recording("b")], ["iner", "b"], "Did you mean inner"),
        ([recording("a"), recording(None)], None, "No label for None.csv"),
        ([recording("a"), recording("b", shape=(2, 50))], None, "b.csv has 2 channel.*a.csv has 1"),
        ([recording("a"), recording("b", shape=(50, 1))], None, r"\(channels, samples\)"),
        ([recording("a"), recording("b", 0)], None, "b.csv has a sample rate of 0"),
    ],
)
def test_bad_input_is_named(recordings, classes, message):
    with pytest.raises(UserError, match=message):
        assemble("mine", recordings, classes=classes)

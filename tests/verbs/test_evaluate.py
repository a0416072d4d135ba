import numpy as np
import pytest

import faultdx
from faultdx import UserError
from tests.helpers import QUICK, RATE_HZ, tone, tones, write_tones


def test_new_data_is_scored_whole(cli, trained, tmp_path):
    data = write_tones(tmp_path / "data", seeds=(1, 2))
    status, output, _ = cli("evaluate", trained.output, *data, f"output={tmp_path / 'scores'}")
    result = faultdx.Result.load(tmp_path / "scores" / "result.json")
    assert status == 0 and "100.00%" in output
    assert result.test.independent_windows == 6 * (6000 // 256)
    assert (tmp_path / "scores" / "confusion.png").exists()


def test_some_of_the_classes_can_be_scored(trained):
    for labels in (["middle", "low"], ["middle"]):
        data = faultdx.from_arrays([tone(each, 1) for each in labels], labels, RATE_HZ)
        scores = faultdx.evaluate(trained.output, data=data).test
        assert scores.accuracy == scores.macro_f1 == 1 and scores.confusion[0] == [0, 0, 0]


def test_training_samples_are_refused_even_renamed_and_cut(trained):
    signals = [tone("low", 0)[1234:4321], tone("high", 1)]
    data = faultdx.from_arrays(signals, ["low", "high"], RATE_HZ)
    with pytest.raises(UserError, match="was trained on samples of"):
        faultdx.evaluate(trained.output, data=data)


def test_the_held_out_part_scores_as_it_did_in_training(trained):
    result = faultdx.evaluate(trained.output, data=tones(), split="time", test={"snr_db": -20})
    assert result.cases[-1] == trained.test and result.test.accuracy < 0.9
    with pytest.raises(UserError, match="was trained on"):
        faultdx.evaluate(trained.output, "split.shares=[1,1,3]", data=tones(), split="time")


def test_files_are_read_by_the_channels_that_the_model_knows(tmp_path):
    signals = [tone(label, 0) for label in ("low", "high")]
    data = faultdx.from_arrays(signals, ["low", "high"], RATE_HZ, channels=["drive"])
    for label, other in [("low", "high"), ("high", "low")]:
        np.savez(tmp_path / f"{label}.npz", fan=tone(other, 1), drive=tone(label, 1), fs=RATE_HZ)
    files = "data=files", f"data.root={tmp_path}", "data.pattern={label}.npz"
    assert faultdx.evaluate(faultdx.train(*QUICK, data=data).output, *files).test.accuracy == 1


def test_unknown_classes_are_named(trained):
    data = faultdx.from_arrays([tone("low", 1), tone("high", 1)], ["low", "cracked"], RATE_HZ)
    with pytest.raises(UserError, match="doesn't know cracked"):
        faultdx.evaluate(trained.output, data=data)


def test_a_low_passed_model_knows_its_files_and_filters_them_once(real_data):
    result = faultdx.train(*QUICK, "data=cwru", "data.loads=[0]", "window.length=1024")
    again = faultdx.evaluate(result.output, "data=cwru", "data.loads=[0]", "split=time")
    np.testing.assert_array_equal(
        again.test.predictions.probabilities, result.test.predictions.probabilities
    )
    with pytest.raises(UserError, match="was trained on"):
        faultdx.evaluate(result.output, "data=cwru", "data.classes=[inner_007,ball_007]")
    for name, rate_hz, label in [("97.mat", 48_000, "healthy"), ("105.mat", 12_000, "inner_007")]:
        (found,) = faultdx.predict(result.output, real_data / "cwru" / name, sample_rate=rate_hz)
        assert (found.diagnosis.label, found.diagnosis.familiar) == (label, True)

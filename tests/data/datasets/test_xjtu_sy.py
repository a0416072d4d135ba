from pathlib import Path

import numpy as np
import pytest

from faultdx.data.datasets.xjtu_sy import load_xjtu_sy
from faultdx.errors import UserError


def write(root, condition, bearing, *minutes):
    folder = root / condition / f"Bearing{bearing}"
    folder.mkdir(parents=True)
    for minute in minutes:
        values = np.random.default_rng(minute).standard_normal((50, 2))
        header = "Horizontal_vibration_signals,Vertical_vibration_signals"
        np.savetxt(folder / f"{minute}.csv", values, delimiter=",", header=header, comments="")


def minutes(dataset, label):
    chosen = [each for each in dataset.recordings if each.label == label]
    return [(each.unit[7:], int(Path(each.source).stem)) for each in chosen]


def test_only_the_ends_of_each_life_are_labelled(tmp_path):
    for number, last in enumerate([123, 161, 158, 122, 52], start=1):
        write(tmp_path, "35Hz12kN", f"1_{number}", 1, 2, 3, 10, last - 2, last - 1, last)
    dataset = load_xjtu_sy(tmp_path)
    assert dataset.classes == ("healthy", "outer", "inner_outer", "cage")
    assert minutes(dataset, "healthy") == [(f"1_{n}", m) for n in range(1, 6) for m in (1, 2)]
    assert [minute for _, minute in minutes(dataset, "outer")] == [122, 123, 160, 161, 157, 158]
    assert minutes(dataset, "cage") == [("1_4", 121), ("1_4", 122)]
    assert minutes(dataset, "inner_outer") == [("1_5", 51), ("1_5", 52)]
    assert (dataset.sample_rate_hz, dataset.recordings[0].rpm, dataset.notes) == (25600, 2100, ())


def test_the_last_file_on_disk_is_not_taken_for_the_end_of_life(tmp_path):
    write(tmp_path, "37.5Hz11kN", "2_1", 1, 2, 99, 100)
    write(tmp_path, "40Hz10kN", "3_3", 371)
    dataset = load_xjtu_sy(tmp_path, ["healthy", "inner"], [2, 1], ["37.5Hz11kN", "40Hz10kN"])
    assert minutes(dataset, "inner") == [("3_3", 371)]
    assert [each.rpm for each in dataset.recordings] == [2250, 2250, 2400]
    assert "Only 3 of the 12 labelled files" in dataset.notes[0]
    expected = np.random.default_rng(371).standard_normal((50, 2))[:, ::-1].T
    np.testing.assert_allclose(dataset.recordings[-1].signal, expected, rtol=1e-6)


def test_a_class_without_files_says_which_to_put_where(tmp_path):
    write(tmp_path, "35Hz12kN", "1_1", 1, 123)
    with pytest.raises(UserError) as caught:
        load_xjtu_sy(tmp_path)
    for advice in (str(tmp_path), "35Hz12kN/Bearing1_4/122.csv", "data.classes=[healthy,outer]"):
        assert advice in str(caught.value)


def test_a_fault_of_another_condition_says_where_it_is(tmp_path):
    with pytest.raises(UserError, match=r"data.conditions: 37.5Hz11kN, 40Hz10kN"):
        load_xjtu_sy(tmp_path, ["healthy", "inner"])


def test_real_bearings_are_far_louder_at_the_end(real_data):
    dataset = load_xjtu_sy(classes=["healthy", "outer"])
    assert ("1_1", 123) in minutes(dataset, "outer")
    assert {each.signal.shape for each in dataset.recordings} == {(1, 32768)}
    levels = {label: [] for label in dataset.classes}
    for each in dataset.recordings:
        levels[each.label].append(each.signal.std())
    assert min(levels["outer"]) > 3 * max(levels["healthy"])

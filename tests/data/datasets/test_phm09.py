import zipfile
from itertools import product

import numpy as np
import pytest

from faultdx.data.datasets.phm09 import load_phm09
from faultdx.errors import UserError


def text(case, repeat):
    rows = np.random.default_rng([case, repeat]).normal([case, -case, 50], size=(60, 3))
    return "".join("".join(f"{value:16.7e}" for value in row) + "\r\n" for row in rows)


@pytest.fixture
def root(tmp_path):
    for case, load, repeat in product((1, 2), ("High", "Low"), (1, 2)):
        stem = f"helical {case}_45hz_{load}_{repeat}"
        (tmp_path / f"helical {case}").mkdir(exist_ok=True)
        with zipfile.ZipFile(tmp_path / f"helical {case}/{stem}.zip", "w") as archive:
            archive.writestr(f"{stem}.txt", text(case, repeat))
    return tmp_path


def load(root, **settings):
    return load_phm09(root, "helical", ["1", "helical_2"], speeds=45, **settings)


def test_the_first_repeat_trains_and_the_second_tests(root):
    dataset = load(root)
    assert (dataset.classes, dataset.sample_rate_hz) == (("helical_1", "helical_2"), 200000 / 3)
    assert {(each.source[-5], each.part) for each in dataset.recordings} == {
        ("1", "train"),
        ("2", "test"),
    }
    last = dataset.recordings[-1]
    assert (last.condition, last.rpm, last.unit) == ("45Hz", 2700, "helical_2")
    np.testing.assert_allclose(last.signal, np.loadtxt(text(2, 2).splitlines())[:, :2].T, 1e-6)


def test_one_repeat_names_no_part_and_two_loads_name_the_condition(root):
    dataset = load(root, repeats=[2], loads=["high", "low"], channels=2)
    assert {each.part for each in dataset.recordings} == {None}
    assert {each.condition for each in dataset.recordings} == {"45Hz-high", "45Hz-low"}
    assert dataset.recordings[-1].signal.mean(axis=1).round().tolist() == [-2]


@pytest.mark.parametrize("place", ["{case}", "{case}/{stem}", "."])
def test_unpacked_files_give_the_same_data(root, place):
    zipped = load(root).fingerprint
    for path in list(root.glob("*/*.zip")):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(root / place.format(case=path.parent.name, stem=path.stem))
        path.unlink()
    assert load(root).fingerprint == zipped


def test_missing_files_are_named(root):
    (root / "helical 2/helical 2_45hz_High_2.zip").unlink()
    with pytest.raises(UserError, match=r": helical 2/helical 2_45hz_High_2.zip\. "):
        load(root)


def test_real_speeds_are_conditions_and_the_tachometer_is_left_out(real_data):
    dataset = load_phm09(classes=["1", "3"], speeds=[30, 50], repeats=[1])
    assert [each.condition for each in dataset.recordings] == ["30Hz", "50Hz"] * 2
    assert {each.signal.shape[0] for each in dataset.recordings} == {2}
    for each in dataset.recordings:
        assert each.samples / each.sample_rate_hz == pytest.approx(4, rel=0.05)
        assert np.abs(each.signal).max() < 4  # The tachometer swings to 5 V.

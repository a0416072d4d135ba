from pathlib import Path

import numpy as np
import pytest

from faultdx.data.datasets.public import catalogue
from faultdx.data.datasets.seu_gearbox import load_seu_gearbox
from faultdx.errors import UserError

# The layout of the originals: 16 lines padded to 9 cells, with a wrong title and row count.
HEADER = [
    "Title: c_20_0_1-10",
    "Parameters:",
    "",
    "DAQ Settings:",
    "Frequency Limit 2000",
    "Spectral Lines 1600",
    "Number of Blocks 1024",
    "Total Data Rows 4194304",
    "Channels:",
    "Legend " + " ".join(f"Channel{n}" for n in range(1, 9)),
    "",
    "On/Off" + " ON" * 8,
    "",
    "Volts/Unit" + " 1" * 8,
    "",
    "Data",
]


def rows(name):
    return (np.random.default_rng(list(name.encode())).standard_normal((80, 8)) + 3).round(6)


def write(root, name, values):
    lines = [line.split() for line in HEADER] + [[str(cell) for cell in row] for row in values]
    delimiter = "," if name.endswith("ball_20_0.csv") else "\t"
    (root / name).parent.mkdir(exist_ok=True)
    (root / name).write_text(
        "".join(delimiter.join(cells + [""] * (9 - len(cells))) + "\n" for cells in lines)
    )


@pytest.fixture
def root(tmp_path):
    for name in catalogue("seu"):
        write(tmp_path, name, rows(name))
    return tmp_path


def files(dataset):
    return {each.label: "/".join(Path(each.source).parts[-2:]) for each in dataset.recordings}


def test_the_default_is_five_gear_states_at_30_hz(root):
    dataset = load_seu_gearbox(root)
    assert files(dataset) == {
        "healthy": "gearset/Health_30_2.csv",
        "chipped": "gearset/Chipped_30_2.csv",
        "missing": "gearset/Miss_30_2.csv",
        "root": "gearset/Root_30_2.csv",
        "surface": "gearset/Surface_30_2.csv",
    }
    assert {(each.condition, each.rpm) for each in dataset.recordings} == {("30Hz-2V", 1800)}
    assert dataset.sample_rate_hz == 5120
    assert "excerpts" in dataset.notes[0]


def test_tabs_and_commas_give_the_chosen_columns_less_their_means(root):
    dataset = load_seu_gearbox(root, "bearing", channels=[1, 8, 3], conditions="20Hz-0V")
    assert len(dataset.classes) == 5
    for each, name in zip(dataset.recordings, files(dataset).values(), strict=True):
        assert name.startswith("bearingset/")
        expected = rows(name)[:, [0, 7, 2]]
        np.testing.assert_allclose(each.signal.T, expected - expected.mean(axis=0), atol=1e-6)


def test_combined_has_nine_classes_and_one_healthy_machine(root):
    dataset = load_seu_gearbox(root, "combined", conditions=["20Hz-0V", "30Hz-2V"])
    assert (len(dataset.classes), len(dataset.recordings)) == (9, 18)
    assert files(dataset)["healthy"].startswith("gearset/")
    assert files(load_seu_gearbox(root, ["healthy", "inner"]))["healthy"].startswith("bearingset/")


def test_a_changed_file_is_not_served_from_the_cache(root):
    before = load_seu_gearbox(root).fingerprint
    write(root, "gearset/Root_30_2.csv", rows("gearset/Root_30_2.csv")[::-1])
    assert load_seu_gearbox(root).fingerprint != before


def test_only_the_files_that_are_needed_are_asked_for(tmp_path):
    with pytest.raises(UserError, match=r": gearset/Root_20_0.csv, bearingset/comb_20_0.csv\. "):
        load_seu_gearbox(tmp_path, ["root", "inner_outer"], conditions="20Hz-0V")


def test_real_files_match_numpy_and_lose_their_offset(real_data):
    dataset = load_seu_gearbox(channels=[1, 2])
    for each, name in zip(dataset.recordings, files(dataset).values(), strict=True):
        expected = np.loadtxt(real_data / "seu" / name, skiprows=16, usecols=(0, 1))
        np.testing.assert_allclose(each.signal.T, expected - expected.mean(axis=0), atol=1e-6)

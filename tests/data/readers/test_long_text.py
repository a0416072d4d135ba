"""A long file takes a quicker way through the text reader, which must read it the same."""

import numpy as np
import polars as pl
import pytest

from faultdx import UserError
from faultdx.data.readers import read

VALUES = np.random.default_rng(0).standard_normal((150_000, 2)).round(5)
ROWS = pl.DataFrame(VALUES).write_csv(include_header=False).splitlines()


def saved(folder, lines, ending="\n", start=""):
    path = folder / "long [1].csv"
    path.write_bytes((start + ending.join(lines) + ending).encode())
    return read(path, channel="all", sample_rate_hz=1000, cache=False)


@pytest.mark.parametrize("ending", ["\n", "\r\n", ",\n"])
@pytest.mark.parametrize("above", [[], ["x,y"], ['Rig "B', "", "x,y", "g,g"]])
@pytest.mark.parametrize("start", ["", "\N{BYTE ORDER MARK}"])
def test_every_sample_is_read(tmp_path, ending, above, start):
    recording = saved(tmp_path, above + ROWS, ending, start)
    np.testing.assert_array_equal(recording.signal, VALUES.T.astype(np.float32))


@pytest.mark.parametrize("row", ["0.5,", "0.5,nan", "0.5,oops", ",", "1,2,3"])
def test_a_fault_far_down_is_named_by_its_line(tmp_path, row):
    with pytest.raises(UserError, match="line 149002"):
        saved(tmp_path, ["x,y", *ROWS[:149_000], row, *ROWS[149_000:]])

"""Time an 80 MB CSV against pandas' C parser, and every reader on a small and a large file.

Run `python -m scripts.bench_reading` from the repo's root. All signals are random numbers.
"""

import argparse
import os
import shutil
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import nptdms
import numpy as np
import pandas as pd
import polars as pl
import pyuff
import soundfile
from scipy.io import savemat

from faultdx.data.datasets.files import load_files
from faultdx.data.readers import read
from scripts.timing import hardware, interleaved, print_ratios

RATE_HZ = 48_000
Timer = Callable[..., dict[str, float]]


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, shape).round(6)


def write_hdf5(path: Path, signal: np.ndarray) -> None:
    with h5py.File(path, "w") as file:
        file["x"] = signal


def write_tdms(path: Path, signal: np.ndarray) -> None:
    with nptdms.TdmsWriter(path) as writer:
        writer.write_segment([nptdms.ChannelObject("rig", "x", signal)])


def write_uff(path: Path, signal: np.ndarray) -> None:
    record = dict.fromkeys(("func_type", "rsp_node", "rsp_dir", "ref_node", "ref_dir", "binary"), 1)
    record |= {"type": 58, "abscissa_spacing": 1, "orddenom_spec_data_type": 0}
    pyuff.UFF(str(path)).write_sets(
        record | {"data": signal, "x": np.arange(len(signal)) / RATE_HZ}
    )


def write_zip(path: Path, signal: np.ndarray) -> None:
    pd.DataFrame({"x": signal}).to_csv(
        path, index=False, compression={"method": "zip", "compresslevel": 1}
    )


WRITERS: dict[str, Callable[[Path, np.ndarray], object]] = {
    "csv": lambda path, signal: pl.DataFrame({"x": signal}).write_csv(path),
    "csv.zip": write_zip,
    "xlsx": lambda path, signal: pl.DataFrame({"x": signal}).write_excel(path),
    "mat": lambda path, signal: savemat(path, {"x": signal}, do_compression=True),
    "h5": write_hdf5,
    "npy": np.save,
    "wav": lambda path, signal: soundfile.write(path, signal, RATE_HZ),
    "parquet": lambda path, signal: pl.DataFrame({"x": signal}).write_parquet(path),
    "tdms": write_tdms,
    "uff": write_uff,
}


def against_pandas(folder: Path, timer: Timer) -> None:
    """A file laid out as SEU's are: eight tab-separated channels of 1,048,560 rows."""
    path, values = folder / "large.csv", noise(1_048_560, 8)
    pl.DataFrame(values).write_csv(path, separator="\t")
    ours = partial(read, path, channel="all", sample_rate_hz=RATE_HZ)
    assert np.array_equal(ours().signal, values.T.astype(np.float32))

    def first_read() -> None:
        shutil.rmtree(folder / "cache")
        ours()

    seconds = timer(
        {
            "faultdx, parsed and cached": first_read,
            "faultdx, reopened from the cache": lambda: ours().signal,
            "faultdx, parsed only": partial(ours, cache=False),
            "pandas, C parser": lambda: pd.read_csv(path, sep="\t", engine="c", dtype=np.float32),
        }
    )
    title = f"A CSV of {path.stat().st_size / 1e6:.0f} MB, polars threads: {pl.thread_pool_size()}"
    print_ratios(title, seconds, ours="faultdx, parsed and cached")
    gain = seconds["faultdx, parsed and cached"] / seconds["faultdx, reopened from the cache"]
    print(f"  Reopening is {gain:.1f} times as fast as the first read.")


def each_reader(folder: Path, timer: Timer) -> None:
    print("\n| format | samples | MB | ms | million samples/s |\n|---|---|---|---|---|")
    for suffix, write in WRITERS.items():
        for samples in (10_000, 100_000 if suffix == "xlsx" else 2_000_000):
            write(path := folder / f"{samples}.{suffix}", noise(samples))
            seconds = timer({"": partial(read, path, sample_rate_hz=RATE_HZ, cache=False)})[""]
            cells = [f"{samples:,}", f"{path.stat().st_size / 1e6:.2f}", f"{seconds * 1e3:.1f}"]
            print(f"| {suffix} | {' | '.join(cells)} | {samples / seconds / 1e6:.1f} |")


def long_and_many(folder: Path, clock: Callable[[], float]) -> None:
    with soundfile.SoundFile(path := folder / "hour.wav", "w", RATE_HZ, 1) as file:
        for minute in [(noise(60 * RATE_HZ) * 30_000).astype(np.int16)] * 60:
            file.write(minute)
    tracemalloc.start()
    seconds = interleaved({"": partial(read, path)}, rounds=1, warmups=0, clock=clock)[""]
    peak, size = tracemalloc.get_traced_memory()[1], path.stat().st_size
    tracemalloc.stop()
    print(
        f"\nAn hour of WAV, {size / 1e6:.0f} MB: {seconds:.2f} s, arrays peak at {peak / size:.1f}x"
    )

    table = pl.DataFrame({"time": np.arange(2560) / RATE_HZ, "x": noise(2560)}).write_csv()
    for number in range(5000):
        (path := folder / "many" / f"class {number % 10}" / f"{number}.csv").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_text(table)
    load = partial(load_files, str(folder / "many"))
    seconds = interleaved({"": load}, rounds=1, warmups=0, clock=clock)[""]
    print(f"A dataset of 5,000 CSV files of 2,560 rows, with a time column: {seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    timer = partial(interleaved, rounds=options.rounds, clock=clock)
    print(hardware())
    with TemporaryDirectory() as folder:
        os.environ["FAULTDX_HOME"] = folder
        against_pandas(Path(folder), timer)
        each_reader(Path(folder), timer)
        long_and_many(Path(folder), clock)


if __name__ == "__main__":
    main()

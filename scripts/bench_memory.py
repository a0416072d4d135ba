"""Train on a dataset that is larger than this machine's memory.

    python -m scripts.bench_memory [--gb N]

It writes hour-long simulated WAVs whose samples, as float32, are a quarter more than the memory, so
the temporary folder needs about twice the memory. Needs Linux.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile

from scripts.bench_scale import FAULTDX, RATE_HZ, STATES, signal
from scripts.timing import hardware

HOUR_GB = 3600 * RATE_HZ * 4 / 1e9


def write_hours(folder: Path, count: int) -> None:
    random = np.random.default_rng(0)
    for n in range(count):
        hour = np.tile((3000 * signal(n, 10)[0]).astype(np.int16), 360)
        hour += random.integers(-500, 500, len(hour), np.int16)  # So that no stretch repeats.
        (folder / STATES[n % 4]).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / STATES[n % 4] / f"{n}.wav", hour, RATE_HZ)


def peak_own_mb(process: "subprocess.Popen[bytes]") -> float:
    """Resident memory would count mapped files too, which the system drops as it needs to."""
    peak_kb = 0
    while process.poll() is None:
        with suppress(TypeError):  # It has just ended.
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kb = max(peak_kb, int(re.search(r"RssAnon:\s+(\d+)", status)[1]))
        time.sleep(0.05)
    return peak_kb / 2**10


def main() -> None:
    memory_gb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gb", type=float, default=1.25 * memory_gb)
    hours = round(parser.parse_args().gb / HOUR_GB)
    print(f"{hardware()}, {memory_gb:.0f} GB of memory", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        write_hours(Path(scratch, "data"), hours)
        started, home = time.perf_counter(), {"FAULTDX_HOME": str(Path(scratch, "home"))}
        words = [*FAULTDX, "train", "data=files", f"data.root={Path(scratch, 'data')}"]
        process = subprocess.Popen(words, env=os.environ | home)
        peak_mb, seconds = peak_own_mb(process), time.perf_counter() - started
    if process.returncode:
        raise SystemExit(process.returncode)
    print(f"\n{hours} hours, {hours * HOUR_GB:.0f} GB: {seconds:.0f} s, peak {peak_mb:,.0f} MB")


if __name__ == "__main__":
    main()

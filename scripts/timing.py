"""Timing that benchmarks share: contenders take turns, so that a busy moment slows them alike."""

import os
import platform
import re
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path


def interleaved(
    contenders: Mapping[str, Callable[[], object]],
    rounds: int = 7,
    warmups: int = 1,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Each contender's median seconds a call. On a busy machine, pass `time.process_time`."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(warmups + rounds):
        for name, run in contenders.items():
            start = clock()
            run()
            seconds[name].append(clock() - start)
    return {name: statistics.median(each[warmups:]) for name, each in seconds.items()}


def print_ratios(title: str, seconds: Mapping[str, float], ours: str) -> None:
    """Print each time, and how many times as long as `ours` it is."""
    width = max(map(len, seconds))
    print(f"\n{title}")
    for name, each in sorted(seconds.items(), key=lambda item: item[1]):
        duration = f"{each:.2f} s " if each >= 1 else f"{each * 1e3:.2f} ms"
        print(f"  {name:<{width}}  {duration:>10}  {each / seconds[ours]:6.2f}x")


def hardware() -> str:
    """One line on the machine, to print beside any timing."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    line = (
        f"{named[1] if named else platform.processor()}, {os.cpu_count()} logical cores, "
        f"{platform.system()}, Python {platform.python_version()}"
    )
    if torch := sys.modules.get("torch"):
        line += f", torch {torch.__version__} (threads: {torch.get_num_threads()})"
    return line

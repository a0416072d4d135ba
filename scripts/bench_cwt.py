"""Time pooled Morlet scalograms against ssqueezepy, ptwt and PyWavelets, and check their values.

Run `python -m scripts.bench_cwt` from the repo's root. The first run installs the peers in .peers/.
"""

import argparse
import logging
import os
import time
from collections.abc import Callable

from scripts.peers import rerun_among_peers
from scripts.timing import hardware, interleaved, print_ratios

SAMPLES, SCALES, COLUMNS = 1024, 32, 32
PEER_BATCHES = (4, 16, 64)
"""Each peer is timed at whichever of these batch sizes suits it best."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    options = parser.parse_args()
    rerun_among_peers("scripts.bench_cwt", "cwt", ["ssqueezepy==0.6.6", "ptwt==1.0.1"])
    os.environ["OMP_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = str(options.threads)
    os.environ["SSQ_PARALLEL"] = str(int(options.threads > 1))
    clock = time.process_time if options.cpu_time else time.perf_counter
    compare(options.windows, options.rounds, clock)


def compare(count: int, rounds: int, clock: Callable[[], float]) -> None:
    import numpy as np
    import ptwt
    import pywt
    import ssqueezepy
    import torch

    from faultdx.preprocessing import CWT, Pipeline

    logging.disable(logging.WARNING)
    x = np.random.default_rng(0).standard_normal((count, SAMPLES), dtype=np.float32)
    windows = torch.from_numpy(x)[:, None]
    step = {"_target_": "faultdx.preprocessing.CWT", "size": [SCALES, COLUMNS], "log": False}
    ours = Pipeline({"cwt": step}, {"window": "none", "features": "none"}, (1, SAMPLES), 12_000)
    cwt = ours.steps[0]
    assert isinstance(cwt, CWT)
    scales, name = cwt.scales, cwt.wavelet
    wavelet = pywt.ContinuousWavelet(name)
    # The same Morlet in ssqueezepy's terms: mu is 2 pi times the periods in one standard deviation.
    periods = wavelet.center_frequency * np.sqrt(wavelet.bandwidth_frequency / 2)
    morlet_scales = (scales[::-1] * periods / wavelet.center_frequency).astype(np.float32)

    def pooled(coefficients: np.ndarray) -> np.ndarray:
        return np.abs(coefficients).reshape(*coefficients.shape[:2], COLUMNS, -1).mean(axis=-1)

    def squeeze(padding: str | None) -> Callable[[np.ndarray], np.ndarray]:
        # One wavelet each: it caches its filters for one padded length, and is slow to change.
        morlet = ssqueezepy.Wavelet(("morlet", {"mu": 2 * np.pi * periods, "dtype": "float32"}))
        settings = {"scales": morlet_scales, "padtype": padding, "cache_wavelet": True}
        return lambda part: ssqueezepy.cwt(part, morlet, **settings)[0]

    def chunked(transform: Callable[[np.ndarray], np.ndarray], size: int) -> Callable[[], object]:
        return lambda: [pooled(transform(x[at : at + size])) for at in range(0, count, size)]

    peers = {
        "ssqueezepy": squeeze("zero"),
        "ssqueezepy, unpadded (wraps round)": squeeze(None),
        "ptwt": lambda part: ptwt.cwt(torch.from_numpy(part), scales, wavelet)[0].numpy(),
        "pywt": lambda part: pywt.cwt(part, scales, wavelet, method="fft")[0],
    }
    contenders: dict[str, Callable[[], object]] = {"faultdx": lambda: ours(windows)}
    for peer, transform in peers.items():
        runs = {str(size): chunked(transform, size) for size in PEER_BATCHES}
        trial = interleaved(runs, rounds=1, clock=clock)
        best = min(trial, key=trial.__getitem__)
        contenders[f"{peer}, batches of {best}"] = runs[best]
    title = f"{count} windows of {SAMPLES} samples to {SCALES} scales x {COLUMNS} columns, {name}"
    print(hardware())
    print_ratios(title, interleaved(contenders, rounds, clock=clock), ours="faultdx")

    coefficients, _ = pywt.cwt(x.astype(float), scales, wavelet, method="fft", precision=16)
    exact = pooled(coefficients).swapaxes(0, 1).reshape(count, -1)
    error = np.abs(ours(windows).numpy().reshape(count, -1) - exact)
    overall = np.linalg.norm(error, axis=1) / np.linalg.norm(exact, axis=1)
    print("\nDifference from pywt.cwt(precision=16), in the worst window")
    print(f"  root mean square, of the image's:  {overall.max():.2%}")
    print(f"  worst pixel, of the image's peak:  {(error.max(1) / exact.max(1)).max():.2%}")


if __name__ == "__main__":
    main()

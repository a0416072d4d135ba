import os
import subprocess
import sys

SCRIPT = (
    "from faultdx.data.datasets.synthetic import load_synthetic; "
    "print(load_synthetic(classes='combined', units=1).fingerprint)"
)


def test_a_worker_with_fewer_threads_simulates_the_same_samples():
    one, more = (
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT], env=os.environ | {"OMP_NUM_THREADS": n}
        )
        for n in "14"
    )
    assert one == more

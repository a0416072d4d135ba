"""Whether pruning would have changed a sweep's winner, on the task of bench_sweep.

    python -m scripts.bench_pruning [--seeds 3]

Two parallel sweeps drift apart with or without pruning, which hides its effect. So one sweep trains
every trial to the end, and the rule is replayed over its curves, in the order that they ended.
"""

import argparse
import tempfile

import faultdx
from faultdx.search.trials import Pruning, Trial, merit
from scripts.bench_sweep import SMALL, TASK, WHALES


def replay(trials: list[Trial]) -> tuple[Trial, float]:
    """The winner under the default rule, and the share of the training that it needs."""
    pruning, kept, spent = Pruning(), [], 0.0
    trained = [each for each in trials if each.state == "COMPLETE" and each.same_as is None]
    for trial in sorted(trained, key=lambda each: each.ended_s):
        rivals = pruning.rivals(kept)
        stops = [done for done, value in trial.curve if pruning.hopeless(done, value, rivals)]
        spent += trial.fit_s * min(stops, default=1)
        kept += [] if stops else [trial]
    return min(kept, key=merit), spent / sum(each.fit_s for each in trained)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    size = [f"optimizer.population={WHALES}", f"trials={8 * WHALES}", "pruning.enabled=false"]
    for seed in range(parser.parse_args().seeds):
        with tempfile.TemporaryDirectory() as folder:
            sweep = faultdx.sweep(*TASK, *SMALL, *size, seed=seed, output=folder)
            winner, share = replay(sweep.trials)
            assert sweep.best and sweep.result
            outcome = "the same winner"
            if winner.settings != sweep.best.settings:
                other = faultdx.train(sweep.output / "best.yaml", **winner.settings).test.accuracy
                outcome = (
                    f"a winner that tests at {other:.1%}, not {sweep.result.test.accuracy:.1%}"
                )
        print(f"seed {seed}: {outcome}, for {share:.0%} of the training time", flush=True)


if __name__ == "__main__":
    main()

"""Whether pruning would have changed a sweep's winner, and its test score.

    python -m scripts.bench_pruning [woa_cnn] [default] [--seeds 3]

Two parallel sweeps drift apart with or without pruning, which hides its effect. So one sweep trains
every trial to the end, and the rule is replayed over its curves, in the order that they ended.
"""

import argparse
import tempfile

import faultdx
from faultdx.search.pruning import Pruning
from faultdx.search.trials import Trial, merit, rivals
from scripts.bench_sweep import SMALL, TASK, WHALES

SWEEPS = {
    "woa_cnn": [*TASK, *SMALL, f"optimizer.population={WHALES}", f"trials={8 * WHALES}"],
    "default": ["optimizer=woa"],
}


def replay(trials: list[Trial]) -> tuple[Trial, float]:
    """The winner under the default rule, and the share of the training that it needs."""
    hopeless, kept, spent = Pruning().hopeless, [], 0.0
    trained = [each for each in trials if each.state == "COMPLETE" and each.same_as is None]
    for trial in sorted(trained, key=lambda each: each.ended_s):
        stops = [done for done, value in trial.curve if hopeless(done, value, rivals(kept))]
        spent += trial.fit_s * min(stops, default=1)
        kept += [] if stops else [trial]
    return min(kept, key=merit), spent / sum(each.fit_s for each in trained)


def measure(name: str, seed: int, folder: str) -> str:
    sweep = faultdx.sweep(*SWEEPS[name], "pruning.enabled=false", seed=seed, output=folder)
    assert sweep.best and sweep.result
    winner, share = replay(sweep.trials)
    same = winner.settings == sweep.best.settings
    pruned = sweep.result if same else faultdx.train(sweep.output / "best.yaml", **winner.settings)
    cells = [name, seed, f"{share:.0%}", "the same" if same else "another"]
    cells += [f"{100 * each.test.accuracy:.1f}" for each in (pruned, sweep.result)]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="*", default=list(SWEEPS))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print("| sweep | seed | training time | winner | its test accuracy, % | without pruning |")
    for name in options.sweeps:
        for seed in range(options.seeds):
            with tempfile.TemporaryDirectory() as folder:
                print(measure(name, seed, folder), flush=True)


if __name__ == "__main__":
    main()

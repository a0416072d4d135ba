"""Small inputs and quick settings that several test modules share."""

import numpy as np

import faultdx

RATE_HZ = 4000
TONES_HZ = {"low": 300, "middle": 800, "high": 1400}

# A perceptron on the spectrum: the quickest model that goes through every stage.
QUICK = (
    *("model=ppo_mlp", "learner=supervised", "learner.epochs=3"),
    *("preprocessing.fft.log=false", "normalize.features=global"),
    *("window.length=256", "window.per_class=60"),
)


def tone(label, seed, samples=6000, noise=0.5):
    random = np.random.default_rng([seed, TONES_HZ[label]])
    phase = 2 * np.pi * (TONES_HZ[label] * np.arange(samples) / RATE_HZ + random.random())
    return (np.sin(phase) + noise * random.standard_normal(samples)).astype(np.float32)


def tones(seeds=(0,), **sizes):
    """A dataset that any model can learn: a recording of each class for each seed."""
    pairs = [(label, seed) for label in TONES_HZ for seed in seeds]
    signals = [tone(label, seed, **sizes) for label, seed in pairs]
    return faultdx.from_arrays(signals, [label for label, _ in pairs], RATE_HZ)


def write_tones(root, seeds=(0,)):
    """A folder a class of .npy files, and the overrides that read them."""
    for label in TONES_HZ:
        (root / label).mkdir(parents=True)
        for seed in seeds:
            np.save(root / label / f"{seed}.npy", tone(label, seed))
    return "data=files", f"data.root={root}", f"data.sample_rate={RATE_HZ}"


def tune(config, dataset):
    """The settings that win a search."""
    from faultdx.search.loop import open_search

    with open_search(config, dataset) as search:
        return search.run().settings

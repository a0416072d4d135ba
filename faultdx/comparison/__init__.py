"""A grid of runs: its plan, its finished cells and their reuse."""

# @package _global_
# Train on each load or speed alone, and test on every other.
defaults:
  - override /split: transfer

grid: split=transfer # for a comparison's rows that name an experiment of their own

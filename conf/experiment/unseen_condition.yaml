# @package _global_
# Hold out each load or speed in turn.
defaults:
  - override /split: condition

grid: split=condition # for a comparison's rows that name an experiment of their own

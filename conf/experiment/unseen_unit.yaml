# @package _global_
# Hold out whole bearings or machines. For CWRU, add data.classes=4.
defaults:
  - override /split: unit

grid: split=unit # for a comparison's rows that name an experiment of their own

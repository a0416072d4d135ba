# @package _global_
# bo_cnn as its paper has it: 200 windows a class, and the values that its search found.
defaults:
  - override /model: bo_cnn
  - override /augment: none
  - _self_

model:
  depth: 1

window:
  length: 2000
  per_class: 200
  max_per_class: 200

learner:
  schedule: constant

solver:
  lr: 0.442
  momentum: 0.801
  weight_decay: 0.001488

# @package _global_
# woa_cnn as its paper has it: 300 windows a class of 400 raw samples.
defaults:
  - override /model: woa_cnn
  - override /preprocessing: fold
  - _self_

window:
  length: 400 # 20×20
  per_class: 300
  max_per_class: 300

learner:
  epochs: 30 # the paper gives none
  schedule: constant

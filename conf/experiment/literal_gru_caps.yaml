# @package _global_
# gru_caps as its paper has it: raw samples, and 20 epochs at a constant rate.
defaults:
  - override /model: gru_caps
  - override /preprocessing: fold
  - _self_

window:
  length: 784 # 28×28
  per_class: 700

normalize:
  window: center
  features: global

learner:
  epochs: 20
  batch_size: 64
  schedule: constant

solver:
  lr: 0.001

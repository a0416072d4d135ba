# @package _global_
# Baseline of Wang, Li and Jiao: the GRU alone.
defaults:
  - /augment: none
  - /preprocessing: fold
  - /learner: supervised
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.Gru
  hidden: 128 # the GRU's state

window:
  length: 784 # 28×28
  per_class: 700

normalize:
  window: center # the paper feeds samples at their recorded amplitude

learner:
  epochs: 20

solver:
  lr: 0.001

space:
  model:
    hidden: {low: 32, high: 256, log: true}
  solver:
    lr: {low: 0.0001, high: 0.01, log: true}

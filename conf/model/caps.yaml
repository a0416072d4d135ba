# @package _global_
# Baseline of Wang, Li and Jiao: the convolutional capsule network. Slow without a GPU.
defaults:
  - /augment: none
  - /preprocessing: fold
  - /learner: supervised
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.ConvCapsules
  filters: 256 # of the first convolution
  kernel: 9 # of both convolutions
  types: 32 # primary capsules at each place
  iterations: 2 # of routing
  reconstruction: 0.0005 # the weight of the decoder's error in the loss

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
    types: {choices: [8, 16, 32]}
    iterations: {low: 1, high: 3}
  solver:
    lr: {low: 0.0001, high: 0.01, log: true}
